/* Tasks and acquires that something outside Heddle ends. */
#include "tests/suite/groups.h"

#include <pthread.h>

/* An outside read, as the task that started it left it. */
struct reading {
    _Atomic(heddle_hold *) hold;
    uint32_t *target;
    int code;        /* For the function to return. */
    bool is_instant; /* It ends before the function does. */
};

static int start_reading(heddle_job *job)
{
    struct reading *reading = heddle_job_context(job);
    heddle_hold *hold, *second;
    if (heddle_job_defer(job, &hold) || heddle_job_defer(job, &second) != HEDDLE_INVALID)
        return heddle_fail(-1, "%s", heddle_error());
    int code = reading->code;
    reading->target = heddle_arg(job, 0)->ptr;
    if (reading->is_instant)
        return (int)heddle_hold_release(hold);
    reading->hold = hold;
    return code;
}

static heddle_task *read_into(heddle_data *data, struct reading *reading, heddle_mode mode, heddle_worker *where)
{
    return submit(
        &(heddle_task_desc){.kernel = host_kernel(start_reading, reading), HEDDLE_ARGS({data, mode}), .worker = where});
}

TEST(a_deferred_task_frees_its_worker_and_holds_its_successors)
{
    START(A_CPU);
    struct reading *reading = NEW(struct reading);
    heddle_data *x = temporary(1);
    heddle_task *task = read_into(x, reading, HEDDLE_WRITE, cpu(0)), *next = add(x, 1, gpu(0));
    EVENTUALLY(reading->hold);
    OK(heddle_task_wait(SUBMIT(NOTHING, .worker = cpu(0))));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(next, 0.002));
    EXPECT(HEDDLE_BUSY, heddle_task_cancel(task));
    *reading->target = 41;
    OK(heddle_hold_release(reading->hold));
    EXPECT(HEDDLE_INVALID, heddle_hold_release(reading->hold));
    OK(heddle_task_wait(task));
    EXPECT_ALL(x, 42);
    reading->is_instant = true;
    OK(heddle_task_wait(read_into(x, reading, HEDDLE_COMMUTE, cpu(0))));
}

TEST(a_failed_hold_fails_the_task_and_cancels_its_readers)
{
    START(A_CPU);
    struct reading *reading = NEW(struct reading);
    heddle_data *x = vector(1, 0);
    read_into(x, reading, HEDDLE_WRITE, cpu(0));
    heddle_task *next = add(x, 1, NULL);
    EVENTUALLY(reading->hold);
    EXPECT(HEDDLE_INVALID, heddle_hold_fail(reading->hold, 0, NULL));
    OK(heddle_hold_fail(reading->hold, 5, "the disk is gone (100%s)"));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(next));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT_MESSAGE("code 5: the disk is gone (100%s)");
}

TEST(a_function_that_fails_after_deferring_needs_no_release)
{
    START(A_CPU);
    struct reading *reading = NEW(struct reading);
    reading->code = 9;
    read_into(vector(1, 0), reading, HEDDLE_WRITE, cpu(0));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    assert_int_equal(heddle_error_code(), 9);
    EXPECT(HEDDLE_INVALID, heddle_hold_release(reading->hold));
    read_into(reducible(vector(1, 0)), reading, HEDDLE_REDUCE, cpu(0));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT_MESSAGE("not in a reduction");
}

static void *release_soon(void *hold)
{
    sleep_microseconds(200);
    heddle_hold_release(hold);
    return NULL;
}

/* The sanitizers would see the other thread touch a runtime that is gone. */
TEST(a_stop_waits_for_the_thread_that_ends_the_last_task)
{
    for (int round = 0; round < 5; round++) {
        START(A_CPU | NO_CARD);
        struct reading *reading = NEW(struct reading);
        heddle_data *x = vector(1, 0);
        read_into(x, reading, HEDDLE_WRITE, cpu(0));
        EVENTUALLY(reading->hold);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, release_soon, reading->hold), 0);
        OK(fixture_stop());
        pthread_join(thread, NULL);
    }
}

TEST(a_task_on_a_gpu_cannot_defer)
{
    START(A_GPU);
    read_into(vector(1, 0), NEW(struct reading), HEDDLE_WRITE, gpu(0));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT_MESSAGE("HEDDLE_CPU");
}

TEST(a_failed_acquire_spoils_only_what_it_held_for_writing)
{
    START(ANY_RIG);
    for (heddle_mode mode = HEDDLE_READ; mode <= HEDDLE_READ_WRITE; mode++) {
        heddle_data *x = vector(1, 3);
        heddle_hold *hold;
        OK(heddle_data_acquire_async(x, mode, NULL, NULL, &hold));
        heddle_task *next = add(x, 1, gpu(0));
        OK(heddle_hold_wait_for(hold, HEDDLE_FOREVER));
        OK(heddle_hold_fail(hold, 11, "no reply"));
        EXPECT(mode == HEDDLE_READ ? HEDDLE_OK : HEDDLE_CANCELLED, heddle_task_wait(next));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        EXPECT_MESSAGE("no reply");
    }
}

int test_deferred(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_deferred_task_frees_its_worker_and_holds_its_successors),
        CASE(a_failed_hold_fails_the_task_and_cancels_its_readers),
        CASE(a_function_that_fails_after_deferring_needs_no_release),
        CASE(a_stop_waits_for_the_thread_that_ends_the_last_task),
        CASE(a_task_on_a_gpu_cannot_defer),
        CASE(a_failed_acquire_spoils_only_what_it_held_for_writing),
    };
    return RUN_CASES("deferred", cases);
}
