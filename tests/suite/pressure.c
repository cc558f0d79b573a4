/* More data than the GPUs' budgets hold. */
#include "tests/suite/groups.h"

#include <stdlib.h>
#include <sys/mman.h>

TEST(data_far_larger_than_the_budget_is_evicted_and_the_run_ends)
{
    START(A_GPU);
    heddle_data *buffers[16];
    uint64_t evictions = describe(gpu(0)).evictions;
    for (size_t b = 0; b < LENGTH(buffers); b++)
        buffers[b] = b % 2 ? vector(WORDS(BUDGET / 4), 0) : temporary(WORDS(BUDGET / 4));
    for (uint32_t round = 0; round < 3; round++)
        for (uint32_t b = 0; b < LENGTH(buffers); b++)
            (round == 0 ? fill : add)(buffers[b], b, gpu(0));
    for (uint32_t b = 0; b < LENGTH(buffers); b++)
        EXPECT_ALL(buffers[b], 3 * b);
    assert_true(describe(gpu(0)).evictions - evictions >= LENGTH(buffers));
    assert_in_range(describe(gpu(0)).memory_used, 1, BUDGET);
}

TEST(fragmentation_does_not_wedge_a_task_that_fills_the_budget)
{
    START(A_GPU);
    heddle_data *small[40], *large = vector(WORDS(BUDGET - 2048), 0), *all = vector(WORDS(BUDGET), 0);
    for (size_t s = 0; s < LENGTH(small); s++)
        small[s] = vector(s % 2 ? WORDS(1024) : WORDS(BUDGET / 24) + s, 0);
    for (size_t round = 0; round < 4; round++) {
        for (size_t s = 0; s < LENGTH(small); s++)
            add(small[s], 1, gpu(0));
        /* Two of its arguments already lie in the middle of the pool. */
        SUBMIT(ADD,
               HEDDLE_ARGS({large, HEDDLE_READ_WRITE}, {small[11 + 2 * round], HEDDLE_READ}, {small[29], HEDDLE_READ}),
               EFFECTS(.value = 1), .worker = gpu(0));
        add(all, 1, gpu(0));
    }
    for (size_t s = 0; s < LENGTH(small); s++)
        EXPECT_ALL(small[s], 4);
    EXPECT_ALL(large, 4);
    EXPECT_ALL(all, 4);
}

TEST(a_task_too_large_for_every_gpu_runs_on_a_cpu_or_is_refused)
{
    START(A_GPU);
    heddle_data *huge = vector(WORDS(3 * BUDGET), 1), *half = part(huge, 0, 0, WORDS(BUDGET / 2), 1);
    struct probe *probe = NEW(struct probe);
    heddle_task_desc desc = *TASK(ADD, HEDDLE_ARGS({huge, HEDDLE_READ_WRITE}), EFFECTS(.value = 1, .probe = probe));
    EXPECT(rig->cpus ? HEDDLE_OK : HEDDLE_NO_WORKER, heddle_submit(&desc, NULL));
    desc.device = HEDDLE_GPU;
    EXPECT(HEDDLE_NO_WORKER, heddle_submit(&desc, NULL));
    EXPECT_MESSAGE("3.0 MiB");
    EXPECT_MESSAGE("1.0 MiB");
    EXPECT(
        HEDDLE_NO_WORKER,
        heddle_submit(TASK(ADD, HEDDLE_ARGS({half, HEDDLE_READ}), .scratch = BUDGET / 2 + 1, .worker = gpu(0)), NULL));
    SUBMIT(NOTHING, HEDDLE_ARGS({half, HEDDLE_READ}, {half, HEDDLE_WRITE}), .scratch = BUDGET / 2, .worker = gpu(0));
    EXPECT_ALL(huge, rig->cpus ? 2 : 1);
    assert_true(rig->cpus == 0 || probe->gpu == HEDDLE_HOST);
}

TEST(a_copy_that_the_program_is_done_with_is_evicted_first)
{
    START(A_GPU);
    heddle_data *buffers[5];
    for (size_t b = 0; b < LENGTH(buffers); b++) {
        if (b == 4)
            OK(heddle_data_evict(buffers[2], 0));
        OK(heddle_wait_all(runtime));
        buffers[b] = vector(WORDS(BUDGET / 4), 0);
        add(buffers[b], 1, gpu(0));
    }
    OK(heddle_wait_all(runtime));
    for (size_t b = 0; b < LENGTH(buffers); b++)
        assert_int_equal(is_valid(buffers[b], 0), b != 2);
    EXPECT_ALL(buffers[2], 1);
}

/* Each temporary is the next to be evicted, and dirty, when this thread frees its memory. */
TEST(temporaries_may_be_unregistered_while_evictions_write_them_back)
{
    START(A_GPU);
    heddle_data *kept = vector(WORDS(BUDGET / 2), 0), *other = vector(WORDS(BUDGET / 2), 0);
    const heddle_view shape = {.rows = WORDS(BUDGET / 512), .element_size = sizeof(uint32_t)};
    for (int round = 0; round < 150; round++) {
        heddle_data *doomed[32];
        for (size_t d = 0; d < LENGTH(doomed); d++) {
            OK(heddle_data_temporary(runtime, &shape, &doomed[d]));
            fill(doomed[d], 1, gpu(0));
        }
        OK(heddle_wait_all(runtime));
        SUBMIT(ADD, HEDDLE_ARGS({kept, HEDDLE_READ_WRITE}, {other, HEDDLE_READ}), EFFECTS(.value = 1),
               .worker = gpu(0));
        for (size_t d = LENGTH(doomed); d-- > 0;)
            OK(heddle_data_unregister_async(doomed[d], NULL, NULL));
    }
    EXPECT_ALL(kept, 150);
}

static int dawdle(heddle_job *job)
{
    (void)job;
    sleep_microseconds(2000);
    return 0;
}

/* No page of it is ever touched. */
static void use_and_give_up(heddle_kernel *using, heddle_data *token, struct outcome *freed)
{
    heddle_data *data = NULL;
    OK(heddle_data_temporary(runtime, &(heddle_view){.rows = 300 * MIB, .element_size = 1}, &data));
    submit(&(heddle_task_desc){
        .kernel = using, HEDDLE_ARGS({data, HEDDLE_WRITE}, {token, HEDDLE_READ_WRITE}), .worker = cpu(0)});
    OK(heddle_data_unregister_async(data, record, freed));
}

TEST(submit_waits_while_over_a_gibibyte_of_temporaries_is_given_up_but_not_freed)
{
    enum { COUNT = 20 };
    START(A_CPU | NO_CARD);
    heddle_kernel *slow = host_kernel(dawdle, NULL);
    heddle_data *token = barrier();
    struct outcome *freed = allocate(sizeof *freed * COUNT);
    for (int t = 0; t < 6; t++) /* Waiting would not help here, so it goes on. */
        use_and_give_up(slow, token, &freed[t]);
    lift_barrier();
    OK(heddle_wait_all(runtime));
    for (int t = 6; t < COUNT; t++) {
        use_and_give_up(slow, token, &freed[t]);
        int live = 0;
        for (int earlier = 0; earlier < t; earlier++)
            live += freed[earlier].calls == 0;
        assert_in_range(live, 0, 3 + rig->cpus + rig->gpus); /* Each worker may be about to call back. */
    }
}

/* Sweeps in order over a little more than fits, which is the worst case for LRU. */
static uint64_t bytes_to_sweep(heddle_eviction eviction)
{
    fixture_start(&(heddle_config){.eviction = eviction});
    heddle_data *buffers[10], *token = barrier();
    for (size_t b = 0; b < LENGTH(buffers); b++)
        buffers[b] = vector(WORDS(BUDGET / 8), 0);
    for (size_t t = 0; t < 8 * LENGTH(buffers); t++)
        SUBMIT(NOTHING, HEDDLE_ARGS({buffers[t % LENGTH(buffers)], HEDDLE_READ}, {token, HEDDLE_READ_WRITE}),
               .worker = gpu(0));
    lift_barrier();
    OK(heddle_wait_all(runtime));
    return bytes_in();
}

TEST(evicting_what_is_needed_last_moves_less_than_lru)
{
    REQUIRE(A_GPU);
    uint64_t lru = bytes_to_sweep(HEDDLE_EVICT_LRU);
    assert_in_range(bytes_to_sweep(HEDDLE_EVICT_NEEDED_LAST), BUDGET, lru * 3 / 4);
}

/* Six columns take turns, each time as a shorter part, while the inputs stream past them twice. */
TEST(a_copy_stays_if_it_is_needed_soon_through_another_part)
{
    enum { COLUMNS = 6, STEPS = 12, ROWS = WORDS(BUDGET / 8) };
    START_WITH(A_GPU, .eviction = HEDDLE_EVICT_NEEDED_LAST);
    heddle_data *columns[COLUMNS], *inputs[STEPS], *token = barrier();
    for (size_t c = 0; c < COLUMNS; c++)
        columns[c] = vector(ROWS, 0);
    for (size_t s = 0; s < STEPS; s++)
        inputs[s] = vector(ROWS, 0);
    for (size_t s = 0; s < 2 * (size_t)STEPS; s++)
        for (size_t c = 0; c < COLUMNS; c++) {
            SUBMIT(NOTHING,
                   HEDDLE_ARGS({inputs[s % STEPS], HEDDLE_READ},
                               {part(columns[c], s, 0, ROWS - s, 1), HEDDLE_READ_WRITE}, {token, HEDDLE_READ_WRITE}),
                   .worker = gpu(0));
        }
    lift_barrier();
    OK(heddle_wait_all(runtime));
    assert_in_range(bytes_in(), BUDGET, (COLUMNS + 3 * STEPS) * (BUDGET / 8));
}

/* The others fill the budget, so they are loaded just once only if the first buffer leaves. */
TEST(and_goes_once_that_part_has_been_written_elsewhere)
{
    START_WITH(TWO_GPUS, .eviction = HEDDLE_EVICT_NEEDED_LAST);
    heddle_data *first = vector(WORDS(BUDGET / 4), 0), *others[4], *token = barrier();
    for (size_t b = 0; b < LENGTH(others); b++)
        others[b] = vector(WORDS(BUDGET / 4) - 256, 0);
    SUBMIT(NOTHING,
           HEDDLE_ARGS({part(first, 0, 0, WORDS(BUDGET / 4) - 1, 1), HEDDLE_READ_WRITE}, {token, HEDDLE_READ_WRITE}),
           .worker = gpu(0));
    SUBMIT(NOTHING, HEDDLE_ARGS({part(first, 0, 0, 1, 1), HEDDLE_READ_WRITE}, {token, HEDDLE_READ_WRITE}),
           .worker = gpu(1));
    for (size_t t = 0; t < 4 * LENGTH(others); t++)
        SUBMIT(NOTHING, HEDDLE_ARGS({others[t % LENGTH(others)], HEDDLE_READ}, {token, HEDDLE_READ_WRITE}),
               .worker = gpu(0));
    lift_barrier();
    OK(heddle_wait_all(runtime));
    assert_in_range(bytes_in(), BUDGET, BUDGET * 11 / 8);
}

TEST(each_gpu_has_its_own_budget)
{
    START_WITH(TWO_GPUS, .gpu_budgets = (size_t[]){0, 4 * BUDGET}, .gpu_budget_count = 2);
    assert_int_equal(describe(gpu(0)).budget, BUDGET);
    assert_int_equal(describe(gpu(1)).budget, 4 * BUDGET);
    heddle_data *x = vector(WORDS(2 * BUDGET), 0);
    struct probe *probe = NEW(struct probe);
    SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE}), EFFECTS(.value = 1, .probe = probe), .device = HEDDLE_GPU);
    EXPECT_ALL(x, 1);
    assert_int_equal(probe->gpu, 1);
}

/* Past 2^31 bytes on a card; on a virtual GPU, still many times a staging buffer. */
TEST(a_large_pageable_buffer_makes_the_round_trip)
{
    const size_t rows = rig->is_real ? ((size_t)1 << 29) + 1001 : WORDS(24 * MIB) + 1001, step = 4099;
    START_WITH(A_GPU, .gpu_budget = rows * sizeof(uint32_t) + MIB);
    uint32_t *memory = mmap(NULL, rows * sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    madvise(memory, rows * sizeof *memory, MADV_HUGEPAGE);
    for (size_t i = (rows - 1) % step; i < rows; i += step)
        memory[i] = (uint32_t)i;
    heddle_data *x = lend((heddle_view){.ptr = memory, .rows = rows, .element_size = sizeof *memory});
    add(x, 1, gpu(0));
    OK(heddle_data_unregister(x));
    for (size_t i = (rows - 1) % step; i < rows; i += step)
        assert_int_equal(memory[i], i + 1);
    munmap(memory, rows * sizeof *memory);
}

int test_pressure(void)
{
    const struct CMUnitTest cases[] = {
        CASE(data_far_larger_than_the_budget_is_evicted_and_the_run_ends),
        CASE(fragmentation_does_not_wedge_a_task_that_fills_the_budget),
        CASE(a_task_too_large_for_every_gpu_runs_on_a_cpu_or_is_refused),
        CASE(a_copy_that_the_program_is_done_with_is_evicted_first),
        CASE(temporaries_may_be_unregistered_while_evictions_write_them_back),
        CASE(submit_waits_while_over_a_gibibyte_of_temporaries_is_given_up_but_not_freed),
        CASE(evicting_what_is_needed_last_moves_less_than_lru),
        CASE(a_copy_stays_if_it_is_needed_soon_through_another_part),
        CASE(and_goes_once_that_part_has_been_written_elsewhere),
        CASE(each_gpu_has_its_own_budget),
        CASE(a_large_pageable_buffer_makes_the_round_trip),
    };
    return RUN_CASES("pressure", cases);
}
