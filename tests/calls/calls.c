/* Calls: where they run, in which order, and what comes back. */
#include "tests/calls/groups.h"

#include <pthread.h>

#define ECHO_CODE "my_error_t echo(int)"
#define STAY "void stay(void *)"

static int echo(int value)
{
    return value;
}

struct stay {
    atomic_bool has_begun, may_end;
};

static void stay(struct stay *it)
{
    it->has_begun = true;
    while (!it->may_end)
        sleep_microseconds(200);
}

static struct stay *keep_busy(heddle_worker *where)
{
    struct stay *it = NEW(struct stay);
    OK(heddle_call_async(runtime, CALL(STAY, stay, HEDDLE_VALUES(it), .worker = where), NULL));
    EVENTUALLY(it->has_begun);
    return it;
}

TEST(a_call_runs_on_the_given_worker_and_not_in_the_caller)
{
    START(ANY_RIG);
    for (int w = 0; w < heddle_worker_count(runtime, HEDDLE_ANY); w++) {
        pthread_t thread = pthread_self();
        heddle_worker *ran_on = NULL;
        OK(heddle_call(runtime, CALL("unsigned long pthread_self()", pthread_self, .worker = worker(w),
                                     .result = &thread, .ran_on = &ran_on)));
        assert_false(pthread_equal(thread, pthread_self()));
        assert_ptr_equal(ran_on, worker(w));
    }
}

struct line {
    heddle_worker *worker;
    int next, out_of_turn;
};

static int take_turn(struct line *line, int turn)
{
    line->out_of_turn += line->next++ != turn;
    return turn % 50 == 7;
}

static void *call_in_turn(void *argument)
{
    struct line *line = argument;
    for (int turn = 0; turn < 200; turn++)
        heddle_call_async(runtime,
                          CALL("CUresult take_turn(struct line *, int)", take_turn, HEDDLE_VALUES(line, turn),
                               .worker = line->worker),
                          NULL);
    return NULL;
}

TEST(calls_keep_each_threads_order_under_every_policy_and_past_failures)
{
    const char *const policies[] = {"eager", "fit", "model"};
    for (size_t p = 0; p < LENGTH(policies); p++) {
        START_WITH(A_GPU, .sched = policies[p]);
        struct line lines[4];
        pthread_t threads[LENGTH(lines)];
        for (size_t t = 0; t < LENGTH(lines); t++) {
            lines[t] = (struct line){.worker = gpu((int)t)};
            assert_int_equal(pthread_create(&threads[t], NULL, call_in_turn, &lines[t]), 0);
        }
        for (size_t t = 0; t < LENGTH(lines); t++)
            pthread_join(threads[t], NULL);
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        EXPECT_MESSAGE("16 failed in all, and 0 cancelled");
        for (size_t t = 0; t < LENGTH(lines); t++) {
            assert_int_equal(lines[t].next, 200);
            assert_int_equal(lines[t].out_of_turn, 0);
        }
    }
}

TEST(a_waiting_call_hands_back_its_error_and_nothing_reports_it_again)
{
    START(ANY_RIG);
    int result = 0;
    EXPECT(HEDDLE_TASK_FAILED,
           heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(-3), .worker = worker(0), .result = &result)));
    assert_int_equal(heddle_error_code(), -3);
    assert_int_equal(result, -3);
    EXPECT_MESSAGE("\"echo\"");
    OK(heddle_wait_all(runtime));
    OK(heddle_call(runtime, CALL("int echo(int)", echo, HEDDLE_VALUES(5), .worker = worker(0), .result = &result)));
    assert_int_equal(result, 5);
}

static _Thread_local int clearings;

static int clear(void)
{
    return clearings++;
}

TEST(only_an_error_is_cleared_and_on_its_own_thread)
{
    START(ANY_RIG);
    for (int code = 0; code < 3; code++)
        heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(code), .worker = worker(0),
                                  .clear_error = HEDDLE_PLAIN(clear)));
    int before = 0;
    OK(heddle_call(runtime, CALL("int clear(void)", clear, .worker = worker(0), .result = &before)));
    assert_int_equal(before, 2);
}

TEST(a_call_that_does_not_wait_has_a_handle_a_callback_and_a_group)
{
    START(A_GPU);
    struct stay *first = keep_busy(gpu(0));
    struct outcome *outcome = NEW(struct outcome);
    heddle_task *task;
    heddle_group *group;
    OK(heddle_group_create(runtime, &group));
    OK(heddle_call_async(runtime,
                         CALL(ECHO_CODE, echo, HEDDLE_VALUES(9), .worker = gpu(0), .callback = record,
                              .callback_argument = outcome, .group = group),
                         &task));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(task, 0));
    first->may_end = true;
    EXPECT(HEDDLE_TASK_FAILED, heddle_task_wait(task));
    assert_int_equal(outcome->calls, 1);
    EXPECT_TEXT(outcome->message, "code 9");
    EXPECT(HEDDLE_TASK_FAILED, heddle_group_wait(group));
    heddle_group_destroy(group);
    heddle_task_release(task);
}

TEST(with_all_gpus_busy_a_call_goes_to_the_first_that_comes_free)
{
    START(TWO_GPUS);
    for (int freed = 0; freed < 2; freed++) {
        struct stay *stays[HEDDLE_MAX_GPUS];
        for (int g = 0; g < rig->gpus; g++)
            stays[g] = keep_busy(gpu(g));
        heddle_worker **ran_on = allocate(5 * sizeof(heddle_worker *));
        heddle_task *tasks[5];
        for (size_t t = 0; t < LENGTH(tasks); t++)
            OK(heddle_call_async(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0), .ran_on = &ran_on[t]), &tasks[t]));
        sleep_microseconds(5000); /* Gives a busy GPU the chance to take one wrongly. */
        stays[freed]->may_end = true;
        heddle_status status = HEDDLE_OK;
        for (size_t t = 0; t < LENGTH(tasks) && !status; t++)
            status = heddle_task_wait_for(tasks[t], 20);
        for (int g = 0; g < rig->gpus; g++)
            stays[g]->may_end = true;
        OK(status);
        OK(heddle_wait_all(runtime));
        for (size_t t = 0; t < LENGTH(tasks); t++)
            assert_ptr_equal(ran_on[t], gpu(freed));
    }
}

TEST(a_cancelled_call_does_not_run_and_holds_up_no_later_one)
{
    START(A_CPU);
    heddle_worker *where = rig->is_real ? gpu(0) : cpu(0); /* A virtual GPU starts tasks ahead of running them. */
    struct stay *first = keep_busy(where);
    int *result = NEW(int);
    for (int t = 0; t < 10; t++)
        OK(heddle_call_async(runtime, CALL("int echo(int)", echo, HEDDLE_VALUES(1), .worker = where, .result = result),
                             NULL));
    OK(heddle_cancel_all(runtime));
    first->may_end = true;
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
    assert_int_equal(*result, 0);
    OK(heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0), .worker = where)));
}

TEST(a_call_that_no_gpu_fits_is_refused)
{
    START(ANY_RIG);
    EXPECT(HEDDLE_NO_WORKER, heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0), .needs = {.sm = 990})));
    EXPECT(rig->gpus ? HEDDLE_OK : HEDDLE_NO_WORKER, heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0))));
}

static int call_from_within(void)
{
    return (int)heddle_call(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0), .worker = worker(0)));
}

TEST(misuse_is_refused)
{
    START(ANY_RIG);
    int inner = 0;
    OK(heddle_call(runtime, CALL("int within(void)", call_from_within, .worker = worker(0), .result = &inner)));
    assert_int_equal(inner, HEDDLE_INVALID);
    EXPECT(HEDDLE_INVALID, heddle_call(NULL, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0))));
    EXPECT(HEDDLE_INVALID, heddle_call(runtime, NULL));
    EXPECT(HEDDLE_INVALID, heddle_call(runtime, CALL(NULL, echo, HEDDLE_VALUES(0))));
    EXPECT(HEDDLE_INVALID, heddle_call(runtime, &(heddle_call_desc){.signature = "void f(void)"}));
    EXPECT_MESSAGE("no function");
    begin_graph();
    EXPECT(HEDDLE_INVALID,
           heddle_call_async(runtime, CALL(ECHO_CODE, echo, HEDDLE_VALUES(0), .worker = worker(0)), NULL));
    EXPECT_MESSAGE("cannot be recorded");
}

int test_calls(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_call_runs_on_the_given_worker_and_not_in_the_caller),
        CASE(calls_keep_each_threads_order_under_every_policy_and_past_failures),
        CASE(a_waiting_call_hands_back_its_error_and_nothing_reports_it_again),
        CASE(only_an_error_is_cleared_and_on_its_own_thread),
        CASE(a_call_that_does_not_wait_has_a_handle_a_callback_and_a_group),
        CASE(with_all_gpus_busy_a_call_goes_to_the_first_that_comes_free),
        CASE(a_cancelled_call_does_not_run_and_holds_up_no_later_one),
        CASE(a_call_that_no_gpu_fits_is_refused),
        CASE(misuse_is_refused),
    };
    return RUN_CASES("calls", cases);
}
