/* Living beside a program's own allocator and threads. */
#include "tests/suite/groups.h"

#include <sched.h>
#include <stdlib.h>

static struct {
    atomic_llong on_gpus, on_host; /* Bytes. */
    atomic_bool refuses_gpus, refuses_host;
} ledger;

static void *take(int gpu, size_t bytes, void *context)
{
    if (context != &ledger || (gpu == HEDDLE_HOST ? ledger.refuses_host : ledger.refuses_gpus))
        return NULL;
    *(gpu == HEDDLE_HOST ? &ledger.on_host : &ledger.on_gpus) += (long long)bytes;
    return gpu == HEDDLE_HOST ? aligned_alloc(256, bytes) : device_allocate(bytes);
}

static void give(int gpu, void *memory, size_t bytes, void *context)
{
    (void)context;
    *(gpu == HEDDLE_HOST ? &ledger.on_host : &ledger.on_gpus) -= (long long)bytes;
    (gpu == HEDDLE_HOST ? free : device_free)(memory);
}

#define ALLOCATOR .gpu_budget = BUDGET, .allocator = {.allocate = take, .free = give, .context = &ledger}

TEST(all_memory_for_data_comes_from_the_hooks_and_goes_back)
{
    START_WITH(A_GPU, ALLOCATOR);
    heddle_data *x = temporary(1000);
    fill(x, 4, gpu(0));
    EXPECT_ALL(x, 4);
    assert_int_equal(ledger.on_gpus, describe(gpu(0)).memory_used);
    assert_true(ledger.on_gpus >= 4000 && ledger.on_host >= 4000);
    OK(fixture_stop());
    assert_int_equal(ledger.on_gpus, 0);
    assert_int_equal(ledger.on_host, 0);
}

TEST(a_refusing_allocator_fails_the_task_and_half_of_one_the_start)
{
    START_WITH(A_GPU, ALLOCATOR);
    ledger.refuses_gpus = true;
    fill(vector(8, 0), 1, gpu(0));
    heddle_status status = heddle_wait_all(runtime);
    ledger.refuses_gpus = false;
    EXPECT(HEDDLE_NO_MEMORY, status);
    heddle_runtime *other;
    EXPECT(HEDDLE_INVALID, heddle_start(&(heddle_config){.allocator.allocate = take}, &other));
}

TEST(an_acquire_that_finds_no_memory_does_not_count_as_a_write)
{
    START_WITH(NO_CARD, ALLOCATOR);
    heddle_data *x = temporary(8);
    ledger.refuses_host = true;
    heddle_hold *hold;
    OK(heddle_data_acquire_async(x, HEDDLE_WRITE, NULL, NULL, &hold));
    heddle_status status = heddle_hold_wait(hold);
    ledger.refuses_host = false;
    OK(heddle_hold_release(hold));
    EXPECT(HEDDLE_NO_MEMORY, status);
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(x, HEDDLE_READ));
}

/* It has failed without starting, and only waits for its predecessor's end. */
TEST(a_cancel_that_succeeds_is_never_overruled_by_an_earlier_failure)
{
    START_WITH(TWO_GPUS | NO_CARD, ALLOCATOR);
    heddle_task *before = occupy(gpu(0));
    ledger.refuses_gpus = true;
    heddle_task *task =
        SUBMIT(FILL, HEDDLE_ARGS({vector(8, 0), HEDDLE_WRITE}), .worker = gpu(1), .after = &before, .after_count = 1);
    sleep_microseconds(30000);
    heddle_status expected = heddle_task_cancel(task) == HEDDLE_OK ? HEDDLE_CANCELLED : HEDDLE_NO_MEMORY;
    gate_set(true);
    heddle_status status = heddle_task_wait(task);
    ledger.refuses_gpus = false;
    heddle_wait_all(runtime);
    EXPECT(expected, status);
}

TEST(a_trim_empties_the_pool_and_loses_no_value)
{
    START_WITH(A_GPU, ALLOCATOR);
    heddle_data *x = vector(5000, 1), *y = temporary(5000);
    for (uint32_t round = 1; round <= 3; round++) {
        add(x, 1, gpu(0));
        copy(x, y, gpu(0));
        OK(heddle_wait_all(runtime));
        assert_true(ledger.on_gpus > 0);
        OK(heddle_trim(runtime, 0));
        assert_int_equal(describe(gpu(0)).memory_used + ledger.on_gpus, 0);
        EXPECT_ALL(y, 1 + round);
    }
    for (int i = 0; i < 200; i++) {
        add(x, 1, gpu(0));
        if (i % 20 == 0)
            OK(heddle_trim(runtime, 0));
    }
    EXPECT_ALL(x, 204);
    EXPECT(HEDDLE_INVALID, heddle_trim(runtime, rig->gpus));
}

TEST(a_trim_spares_the_copies_of_issued_tasks_and_does_not_wait_for_them)
{
    START_WITH(A_GPU | NO_CARD, .gpu_budget = BUDGET);
    heddle_data *x = vector(5000, 1);
    OK(heddle_task_wait(add(x, 1, gpu(0))));
    gate_set(false);
    struct probe *probe = NEW(struct probe);
    SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE}), EFFECTS(.value = 1, .gated = true, .probe = probe),
           .worker = gpu(0));
    EVENTUALLY(probe->calls > 0);
    OK(heddle_trim(runtime, 0));
    assert_int_equal(describe(gpu(0)).evictions, 0);
    gate_set(true);
    EXPECT_ALL(x, 3);
}

TEST(a_list_chooses_the_cards_and_their_order)
{
    REQUIRE(TWO_GPUS | NO_CARD);
    heddle_config config = rig_config((heddle_config){.gpu_list = "1, 0"});
    heddle_runtime *other;
    OK(heddle_start(&config, &other));
    assert_int_equal(heddle_worker_count(other, HEDDLE_GPU), 2);
    assert_int_equal(describe(heddle_worker_at(other, HEDDLE_GPU, 0)).card, 1);
    assert_int_equal(describe(heddle_worker_at(other, HEDDLE_GPU, 1)).card, 0);
    OK(heddle_stop(other));
    const char *const bad[] = {"40", "0,0", "0-1,1", "1-0", "0,", "-1", "0 1", "a", "99999999999999999999"};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        config.gpu_list = bad[i];
        EXPECT(HEDDLE_INVALID, heddle_start(&config, &other));
        EXPECT_MESSAGE("gpu_list");
    }
}

static int note_affinity(heddle_job *job)
{
    return sched_getaffinity(0, sizeof(cpu_set_t), heddle_job_context(job));
}

static cpu_set_t affinity_of(heddle_worker *where)
{
    cpu_set_t *set = NEW(cpu_set_t);
    OK(heddle_task_wait(submit(&(heddle_task_desc){.kernel = host_kernel(note_affinity, set), .worker = where})));
    return *set;
}

TEST(workers_keep_to_the_listed_cores_or_are_left_unbound)
{
    cpu_set_t own, theirs;
    assert_int_equal(sched_getaffinity(0, sizeof own, &own), 0);
    START_WITH(A_CPU | NO_CARD, .binding = HEDDLE_BIND_NONE);
    theirs = affinity_of(cpu(0));
    assert_true(CPU_EQUAL(&own, &theirs));
    assert_int_equal(describe(cpu(0)).core, -1);

    int core = sched_getcpu();
    char list[16];
    snprintf(list, sizeof list, "%d", core);
    for (heddle_binding binding = HEDDLE_BIND_CORES; binding <= HEDDLE_BIND_NONE; binding++) {
        START_WITH(ANY_RIG, .cores = list, .binding = binding);
        for (int i = 0; i < rig->cpus; i++) {
            theirs = affinity_of(cpu(i));
            assert_true(CPU_COUNT(&theirs) == 1 && CPU_ISSET(core, &theirs));
        }
    }
    heddle_runtime *other;
    EXPECT(HEDDLE_INVALID, heddle_start(&(heddle_config){.cores = "4095"}, &other));
    EXPECT_MESSAGE("processor 4095");
}

int test_embedding(void)
{
    const struct CMUnitTest cases[] = {
        CASE(all_memory_for_data_comes_from_the_hooks_and_goes_back),
        CASE(a_refusing_allocator_fails_the_task_and_half_of_one_the_start),
        CASE(an_acquire_that_finds_no_memory_does_not_count_as_a_write),
        CASE(a_cancel_that_succeeds_is_never_overruled_by_an_earlier_failure),
        CASE(a_trim_empties_the_pool_and_loses_no_value),
        CASE(a_trim_spares_the_copies_of_issued_tasks_and_does_not_wait_for_them),
        CASE(a_list_chooses_the_cards_and_their_order),
        CASE(workers_keep_to_the_listed_cores_or_are_left_unbound),
    };
    return RUN_CASES("embedding", cases);
}
