/* Temporaries in the host's memory, and past its budget on the disk. */
#include "tests/suite/groups.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHUNK ((size_t)256 << 10)

struct meter {
    atomic_size_t on_host, peak, takes;
    atomic_bool is_stalled, stalls_gpu;
};

static void *take(int gpu, size_t bytes, void *context)
{
    struct meter *meter = context;
    while (gpu == 0 && meter->stalls_gpu) {
        meter->is_stalled = true;
        sleep_microseconds(200);
    }
    meter->takes += gpu == HEDDLE_HOST;
    size_t now = gpu == HEDDLE_HOST ? atomic_fetch_add(&meter->on_host, bytes) + bytes : 0;
    for (size_t peak = meter->peak; now > peak && !atomic_compare_exchange_weak(&meter->peak, &peak, now);)
        continue;
    return aligned_alloc(256, bytes);
}

static void give(int gpu, void *memory, size_t bytes, void *context)
{
    ((struct meter *)context)->on_host -= gpu == HEDDLE_HOST ? bytes : 0;
    free(memory);
}

static char *make_folder(void)
{
    char *folder = allocate(64);
    snprintf(folder, 64, "%s/heddle-spill-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(folder));
    return folder;
}

/* The first `early` chunks are consumed only after the next one, and then producers have the higher priority. */
static void expect_little_on_disk(int early)
{
    struct meter *meter = NEW(struct meter);
    START_WITH(A_CPU, .host_budget = 3 * CHUNK, .spill = P_tmpdir,
               .allocator = {.allocate = take, .free = give, .context = meter});
    heddle_data *sum = vector(WORDS(CHUNK), 0), *gate = barrier();
    heddle_data *chunks[60];
    for (int i = 0; i < 60; i++) {
        heddle_data *chunk = chunks[i] = temporary(WORDS(CHUNK));
        SUBMIT(FILL, HEDDLE_ARGS({chunk, HEDDLE_WRITE}, {gate, i <= early && early ? HEDDLE_READ_WRITE : HEDDLE_READ}),
               EFFECTS(.value = 1), .device = HEDDLE_CPU);
        if (i < early)
            continue;
        const int oldest = i == early ? 0 : i;
        for (int j = i; j >= oldest; j--) {
            SUBMIT(COMBINE, HEDDLE_ARGS({sum, HEDDLE_READ_WRITE}, {chunks[j], HEDDLE_READ}), .device = HEDDLE_CPU,
                   .priority = -early);
            OK(j % 2 ? heddle_data_discard(chunks[j]) : heddle_data_unregister_async(chunks[j], NULL, NULL));
        }
    }
    lift_barrier();
    EXPECT_ALL(sum, 60);
    OK(heddle_wait_all(runtime));
    assert_in_range(meter->peak, CHUNK, 3 * CHUNK);
    assert_in_range(meter->takes, 20, 60); /* A producer that others have overtaken must go to the disk. */
    assert_int_equal(meter->on_host, 0);
}

TEST(producers_do_not_run_away_from_their_consumers)
{
    REQUIRE(A_CPU | NO_CARD);
    expect_little_on_disk(0);
}

TEST(nor_do_they_once_one_had_to_go_to_the_disk)
{
    REQUIRE(A_CPU | NO_CARD);
    expect_little_on_disk(3);
}

TEST(what_outgrows_the_budget_goes_to_files_that_have_no_name)
{
    REQUIRE(ANY_RIG);
    char *folder = make_folder();
    START_WITH(ANY_RIG, .host_budget = 2 * CHUNK, .spill = folder);
    heddle_data *chunks[12];
    for (uint32_t i = 0; i < LENGTH(chunks); i++)
        fill(chunks[i] = temporary(WORDS(CHUNK)), i, worker((int)i));
    for (uint32_t i = 0; i < LENGTH(chunks); i++)
        add(chunks[i], 1, worker((int)i + 1));
    for (uint32_t i = 0; i < LENGTH(chunks); i++)
        EXPECT_ALL(chunks[i], i + 1);
    EXPECT_TEXT(heddle_warning(runtime, 0), folder);
    assert_int_equal(rmdir(folder), 0);
}

/* A limit on the size of files is a full disk that needs no privilege. */
TEST(a_full_disk_fails_the_task_and_nothing_else)
{
    REQUIRE(A_CPU | NO_CARD);
    char *folder = make_folder();
    START_WITH(A_CPU, .host_budget = CHUNK, .spill = folder);
    heddle_data *small = temporary(WORDS(CHUNK)), *large = temporary(WORDS(64 * CHUNK));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){32 * CHUNK, before.rlim_max});
    heddle_status status = heddle_task_wait(fill(large, 1, cpu(0)));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT(HEDDLE_NO_MEMORY, status);
    EXPECT_MESSAGE(folder);
    EXPECT_MESSAGE("HEDDLE_SPILL");
    EXPECT(HEDDLE_NO_MEMORY, heddle_wait_all(runtime));
    fill(small, 2, cpu(0));
    fill(large, 3, cpu(0));
    EXPECT_ALL(small, 2);
    EXPECT_ALL(large, 3);
    assert_int_equal(rmdir(folder), 0);
}

TEST(a_mapped_file_can_be_registered)
{
    START_WITH(ANY_RIG, .host_budget = CHUNK);
    FILE *file = tmpfile();
    assert_int_equal(ftruncate(fileno(file), 8 * MIB), 0);
    uint32_t *memory = mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0), last = 0;
    heddle_data *whole, *tiles[32];
    OK(heddle_data_register(runtime, heddle_matrix(memory, 2048, 1024, 0, 4), &whole));
    OK(heddle_data_tile(whole, 256, 256, tiles, LENGTH(tiles)));
    for (int t = 0; t < 2 * (int)LENGTH(tiles); t++)
        add(tiles[t / 2], 2, worker(t));
    OK(heddle_data_unregister(whole));
    munmap(memory, 8 * MIB);
    assert_int_equal(pread(fileno(file), &last, sizeof last, 8 * MIB - sizeof last), sizeof last);
    fclose(file);
    assert_int_equal(last, 4);
    assert_null(heddle_warning(runtime, 0));
}

TEST(a_slow_allocation_holds_up_nothing_else)
{
    REQUIRE(TWO_GPUS | NO_CARD);
    struct meter *meter = NEW(struct meter);
    meter->stalls_gpu = true;
    START_WITH(TWO_GPUS, .allocator = {.allocate = take, .free = give, .context = meter});
    heddle_data *slow = vector(8, 0), *other = vector(8, 0);
    add(slow, 1, gpu(0));
    EVENTUALLY(meter->is_stalled);
    add(other, 1, gpu(1));
    heddle_status status = heddle_task_wait_for(add(other, 1, cpu(0) ? cpu(0) : gpu(1)), 10);
    meter->stalls_gpu = false;
    OK(status);
    EXPECT_ALL(slow, 1);
}

int test_host_budget(void)
{
    const struct CMUnitTest cases[] = {
        CASE(producers_do_not_run_away_from_their_consumers),
        CASE(nor_do_they_once_one_had_to_go_to_the_disk),
        CASE(what_outgrows_the_budget_goes_to_files_that_have_no_name),
        CASE(a_full_disk_fails_the_task_and_nothing_else),
        CASE(a_mapped_file_can_be_registered),
        CASE(a_slow_allocation_holds_up_nothing_else),
    };
    return RUN_CASES("host budget", cases);
}
