/* Overflow: the bound, the two ways, and what the callback and the totals say. */
#include "tests/calls/groups.h"

#include <heddle/overflow.h>
#include <pthread.h>

enum { THREADS = 6, TASKS_EACH = 100 };

static heddle_overflow *overflow;

/* What `finished` was told. */
struct tally {
    atomic_int ways[HEDDLE_GPU + 1], failures, code;
    _Atomic heddle_status status;
    _Atomic pthread_t thread;
};

static void count(heddle_status status, heddle_device way, void *argument)
{
    struct tally *tally = argument;
    tally->failures += status != HEDDLE_OK;
    tally->status = status;
    tally->code = heddle_error_code();
    tally->thread = pthread_self();
    tally->ways[way]++;
}

static struct tally *begin(void)
{
    heddle_overflow_destroy(overflow);
    OK(heddle_overflow_create(runtime, &overflow));
    return NEW(struct tally);
}

static heddle_overflow_counters totals(void)
{
    heddle_overflow_counters read;
    OK(heddle_overflow_counters_read(overflow, &read));
    return read;
}

#define EXECUTE(operation, ...) heddle_overflow_execute(overflow, TASK(operation, __VA_ARGS__), count, tally)

/* Stays in flight until the barrier is lifted. */
#define HELD(token) EXECUTE(NOTHING, HEDDLE_ARGS({token, HEDDLE_READ}))

TEST(two_go_to_the_gpu_and_the_third_runs_in_the_caller)
{
    START(A_GPU);
    struct tally *tally = begin();
    struct probe *probe = NEW(struct probe);
    heddle_data *token = barrier();
    OK(HELD(token));
    OK(HELD(token));
    assert_int_equal(totals().in_flight, 2);
    OK(EXECUTE(NOTHING, EFFECTS(.probe = probe)));
    assert_true(probe->calls == 1 && probe->gpu == HEDDLE_HOST);
    assert_true(tally->ways[HEDDLE_CPU] == 1 && tally->ways[HEDDLE_GPU] == 0);
    assert_true(pthread_equal(tally->thread, pthread_self()));

    lift_barrier();
    OK(heddle_wait_all(runtime));
    OK(EXECUTE(NOTHING, EFFECTS(.probe = probe), .worker = gpu(1)));
    OK(heddle_wait_all(runtime));
    assert_int_equal(probe->gpu, 1 % rig->gpus);
    assert_true(tally->ways[HEDDLE_GPU] == 3 && tally->failures == 0);
    heddle_overflow_counters read = totals();
    assert_true(read.tasks == 4 && read.gpu_tasks == 3 && read.gpu_share == 0.75 && read.in_flight == 0);
}

TEST(a_limit_of_zero_means_the_cpu_and_a_negative_one_no_limit)
{
    START(A_GPU);
    struct tally *tally = begin();
    assert_true(totals().limit == 2 && totals().gpu_share == 0);
    OK(heddle_overflow_set_limit(overflow, 0));
    OK(EXECUTE(NOTHING, .scratch = 100));
    OK(heddle_overflow_set_limit(overflow, -1));
    heddle_data *token = barrier();
    for (int t = 0; t < 100; t++)
        OK(HELD(token));
    assert_int_equal(totals().in_flight, 100);
    heddle_overflow_destroy(overflow);
    overflow = NULL;
    lift_barrier();
    OK(heddle_wait_all(runtime));
    assert_true(tally->ways[HEDDLE_CPU] == 1 && tally->ways[HEDDLE_GPU] == 100);
}

TEST(where_no_gpu_fits_all_runs_in_the_caller)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    heddle_kernel_desc desc = basic_kernel(ADD);
    desc.needs.sm = 990;
    heddle_data *small = vector(8, 1), *huge = vector(WORDS(2 * BUDGET), 1);
    OK(heddle_overflow_execute(
        overflow,
        &(heddle_task_desc){.kernel = kernel(desc), HEDDLE_ARGS({small, HEDDLE_READ_WRITE}), EFFECTS(.value = 2)},
        count, tally));
    OK(EXECUTE(ADD, HEDDLE_ARGS({huge, HEDDLE_READ_WRITE}), EFFECTS(.value = 2)));
    assert_true(tally->ways[HEDDLE_CPU] == 2 && totals().gpu_tasks == 0 && totals().in_flight == 0);
    EXPECT_ALL(small, 3);
    EXPECT_ALL(huge, 3);
}

static void race(void *(*run)(void *argument), void *argument)
{
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++)
        assert_int_equal(pthread_create(&threads[t], NULL, run, argument), 0);
    for (int t = 0; t < THREADS; t++)
        pthread_join(threads[t], NULL);
}

static pthread_barrier_t start_line;
static atomic_bool may_land;

static void count_and_linger(heddle_status status, heddle_device way, void *tally)
{
    count(status, way, tally);
    while (way == HEDDLE_GPU && !may_land)
        sleep_microseconds(100);
}

static void *rush(void *tally)
{
    pthread_barrier_wait(&start_line);
    for (int t = 0; t < 5; t++)
        heddle_overflow_execute(overflow, TASK(NOTHING, .priority = 0), count_and_linger, tally);
    return NULL;
}

TEST(racing_callers_fill_the_bound_exactly)
{
    START(A_GPU);
    pthread_barrier_init(&start_line, NULL, THREADS);
    for (int limit = 1; limit <= 20; limit++) {
        struct tally *tally = begin();
        OK(heddle_overflow_set_limit(overflow, limit));
        may_land = false;
        race(rush, tally);
        may_land = true;
        OK(heddle_wait_all(runtime));
        assert_int_equal(tally->ways[HEDDLE_GPU], limit);
        assert_int_equal(tally->ways[HEDDLE_CPU], 5 * THREADS - limit);
        assert_true(totals().tasks == 5 * THREADS && totals().gpu_tasks == (uint64_t)limit);
    }
    pthread_barrier_destroy(&start_line);
}

static heddle_data *shared[2];

static void *add_to_shared(void *tally)
{
    const heddle_mode modes[] = {HEDDLE_READ_WRITE, HEDDLE_COMMUTE, HEDDLE_REDUCE};
    for (int t = 0; t < TASKS_EACH; t++)
        EXECUTE(ADD, HEDDLE_ARGS({shared[t % 2], modes[t % 3]}, {shared[1 - t % 2], HEDDLE_READ}), EFFECTS(.value = 1));
    return NULL;
}

TEST(both_ways_keep_the_order_of_shared_data)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    shared[0] = reducible(vector(500, 0));
    shared[1] = reducible(vector(500, 0));
    race(add_to_shared, tally);
    EXPECT_ALL(shared[0], THREADS * TASKS_EACH / 2);
    EXPECT_ALL(shared[1], THREADS * TASKS_EACH / 2);
    OK(heddle_wait_all(runtime));
    assert_int_equal(tally->ways[HEDDLE_CPU] + tally->ways[HEDDLE_GPU], THREADS * TASKS_EACH);
    assert_int_equal(tally->ways[HEDDLE_GPU], totals().gpu_tasks);
}

TEST(a_failure_is_told_reported_and_passed_on_either_way)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    for (int limit = 0; limit < 2; limit++) {
        OK(heddle_overflow_set_limit(overflow, limit));
        heddle_data *data = vector(8, 0);
        OK(EXECUTE(FILL, HEDDLE_ARGS({data, HEDDLE_WRITE}), EFFECTS(.code = 31)));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        assert_true(tally->status == HEDDLE_TASK_FAILED && tally->code == 31);
        OK(EXECUTE(ADD, HEDDLE_ARGS({data, HEDDLE_READ_WRITE})));
        EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
        assert_int_equal(tally->status, HEDDLE_CANCELLED);
    }
    assert_true(tally->failures == 4 && totals().in_flight == 0);
}

static int execute_and_wait(heddle_job *job)
{
    struct tally *tally = heddle_job_context(job);
    heddle_hold *hold;
    return EXECUTE(NOTHING, .priority = 0) != HEDDLE_OK || HELD(shared[0]) != HEDDLE_INVALID ||
           heddle_wait_all(runtime) != HEDDLE_INVALID || heddle_job_defer(job, &hold) != HEDDLE_INVALID;
}

TEST(a_task_in_the_caller_can_execute_another_but_not_wait)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    shared[0] = vector(1, 0);
    OK(heddle_overflow_set_limit(overflow, 0));
    OK(heddle_overflow_execute(overflow, &(heddle_task_desc){.kernel = host_kernel(execute_and_wait, tally)}, count,
                               tally));
    assert_true(tally->ways[HEDDLE_CPU] == 2 && tally->failures == 0);
}

TEST(the_callers_own_acquire_is_an_error_and_no_hang)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    OK(heddle_overflow_set_limit(overflow, 0));
    heddle_data *data = vector(8, 1);
    OK(heddle_data_acquire(data, HEDDLE_READ));
    EXPECT(HEDDLE_INVALID, EXECUTE(ADD, HEDDLE_ARGS({data, HEDDLE_READ_WRITE})));
    heddle_task *blocked = add(data, 1, NULL);
    OK(EXECUTE(NOTHING, .after = &blocked, .after_count = 1));
    assert_true(tally->ways[HEDDLE_CPU] == 1 && tally->status == HEDDLE_CANCELLED);
    OK(heddle_data_release(data));
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
    EXPECT_ALL(data, 2);
}

TEST(a_bad_task_is_an_error_either_way_and_counts_for_nothing)
{
    START(ANY_RIG);
    struct tally *tally = begin();
    heddle_kernel_desc only_cuda = basic_kernel(NOTHING);
    only_cuda.cpu = NULL;
    for (int limit = 0; limit < 2; limit++) {
        OK(heddle_overflow_set_limit(overflow, limit));
        EXPECT(HEDDLE_INVALID, heddle_overflow_execute(overflow, NULL, count, tally));
        EXPECT_MESSAGE("task is NULL");
        EXPECT(HEDDLE_INVALID, heddle_overflow_execute(NULL, TASK(NOTHING, .priority = 0), count, tally));
        EXPECT(HEDDLE_INVALID, heddle_overflow_execute(overflow, &(heddle_task_desc){0}, count, tally));
        EXPECT(HEDDLE_INVALID,
               heddle_overflow_execute(overflow, &(heddle_task_desc){.kernel = kernel(only_cuda)}, count, tally));
        EXPECT(HEDDLE_INVALID, EXECUTE(NOTHING, .callback = record));
        EXPECT(HEDDLE_INVALID, EXECUTE(NOTHING, .arg_count = 1));
        EXPECT(HEDDLE_INVALID, HELD(NULL));
        EXPECT(HEDDLE_INVALID, HELD(temporary(4)));
        EXPECT(HEDDLE_INVALID, EXECUTE(ADD, HEDDLE_ARGS({vector(4, 0), HEDDLE_REDUCE})));
    }
    assert_true(tally->ways[HEDDLE_CPU] + tally->ways[HEDDLE_GPU] == 0 && totals().tasks == 0 &&
                totals().in_flight == 0);
}

int test_overflow(void)
{
    const struct CMUnitTest cases[] = {
        CASE(two_go_to_the_gpu_and_the_third_runs_in_the_caller),
        CASE(a_limit_of_zero_means_the_cpu_and_a_negative_one_no_limit),
        CASE(where_no_gpu_fits_all_runs_in_the_caller),
        CASE(racing_callers_fill_the_bound_exactly),
        CASE(both_ways_keep_the_order_of_shared_data),
        CASE(a_failure_is_told_reported_and_passed_on_either_way),
        CASE(a_task_in_the_caller_can_execute_another_but_not_wait),
        CASE(the_callers_own_acquire_is_an_error_and_no_hang),
        CASE(a_bad_task_is_an_error_either_way_and_counts_for_nothing),
    };
    int failed = RUN_CASES("overflow", cases);
    heddle_overflow_destroy(overflow);
    return failed;
}
