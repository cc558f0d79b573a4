/* Tasks that fail or are cancelled, and what they take with them. */
#include "tests/suite/groups.h"

TEST(a_failure_cancels_what_reads_its_output_and_the_wait_names_it)
{
    START(ANY_RIG);
    for (int w = 0; w < heddle_worker_count(runtime, HEDDLE_ANY); w++) {
        heddle_data *broken = vector(8, 0), *near = vector(8, 0), *far = vector(8, 0), *unrelated = vector(8, 0);
        heddle_task *failed = spoil(broken, worker(w));
        heddle_task *cancelled[] = {copy(broken, near, worker(w)), copy(near, far, worker(w + 1))};
        fill(unrelated, 7, worker(w));
        EXPECT(HEDDLE_CANCELLED, heddle_task_wait(cancelled[1]));
        EXPECT(HEDDLE_CANCELLED, heddle_task_wait_for(cancelled[0], 0));
        EXPECT(HEDDLE_TASK_FAILED, heddle_task_wait_for(failed, 0));
        assert_int_equal(heddle_error_code(), 4242);
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        EXPECT_MESSAGE("fill");
        EXPECT_MESSAGE("4242");
        OK(heddle_wait_all(runtime));
        EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(far, HEDDLE_READ));
        assert_int_equal(heddle_error_code(), 4242);
        EXPECT(HEDDLE_INVALID, heddle_data_release(far));
        assert_int_equal(heddle_error_code(), 0);
        EXPECT_ALL(unrelated, 7);
    }
}

TEST(the_first_failure_is_the_one_reported)
{
    START(ANY_RIG);
    EXPECT(HEDDLE_TASK_FAILED, heddle_task_wait(SUBMIT(NOTHING, EFFECTS(.code = -1111), .worker = gpu(0))));
    SUBMIT(NOTHING, EFFECTS(.code = 2222));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT_MESSAGE("-1111");
    assert_int_equal(heddle_error_code(), -1111);
}

TEST(a_failure_spares_its_inputs_and_later_overwrites)
{
    START(ANY_RIG);
    heddle_data *input = vector(8, 0), *output = vector(8, 0);
    fill(input, 3, gpu(0));
    SUBMIT(COPY, HEDDLE_ARGS({output, HEDDLE_WRITE}, {input, HEDDLE_READ}), EFFECTS(.code = 1), .worker = gpu(1));
    add(input, 1, gpu(0));
    fill(output, 9, cpu(0));
    add(output, 1, gpu(0));
    EXPECT_ALL(input, 4);
    EXPECT_ALL(output, 10);
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
}

TEST(a_task_on_an_input_that_failed_long_ago_is_cancelled)
{
    START(ANY_RIG);
    heddle_data *x = vector(8, 0);
    struct probe *probe = NEW(struct probe);
    heddle_task *failed = spoil(x, gpu(0));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(SUBMIT(NOTHING, HEDDLE_ARGS({x, HEDDLE_READ}), EFFECTS(.probe = probe))));
    EXPECT(HEDDLE_CANCELLED,
           heddle_task_wait(SUBMIT(NOTHING, EFFECTS(.probe = probe), .after = &failed, .after_count = 1)));
    assert_int_equal(probe->calls, 0);
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_unregister(x));
    EXPECT(HEDDLE_INVALID, heddle_data_unregister(x));
}

TEST(a_callback_fires_once_whatever_the_outcome)
{
    START(ANY_RIG);
    const heddle_status endings[] = {HEDDLE_OK, HEDDLE_TASK_FAILED, HEDDLE_CANCELLED};
    struct outcome *outcomes = allocate(LENGTH(endings) * sizeof *outcomes);
    heddle_data *x = vector(8, 0);
    for (size_t t = 0; t < LENGTH(endings); t++)
        SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE}), EFFECTS(.code = t == 1 ? FAILURE_CODE : 0), .worker = gpu(0),
               .scratch = sizeof(int), .callback = record, .callback_argument = &outcomes[t]);
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    for (size_t t = 0; t < LENGTH(endings); t++) {
        assert_int_equal(outcomes[t].calls, 1);
        EXPECT(endings[t], outcomes[t].status);
    }
    EXPECT_TEXT(outcomes[1].message, "4242");
}

/* Starts a task on the first GPU that writes `x`, and ends with `code` when the gate opens. */
static heddle_task *begin_slow_writer(heddle_data *x, int code, bool holds_successors)
{
    heddle_kernel_desc desc = basic_kernel(FILL);
    desc.holds_successors = holds_successors;
    struct probe *probe = NEW(struct probe);
    EXPECT(HEDDLE_TASK_FAILED, heddle_task_wait(spoil(x, gpu(0))));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    gate_set(false);
    heddle_task *task = submit(&(heddle_task_desc){.kernel = kernel(desc),
                                                   HEDDLE_ARGS({x, HEDDLE_WRITE}),
                                                   EFFECTS(.value = 5, .code = code, .gated = true, .probe = probe),
                                                   .scratch = sizeof(int),
                                                   .worker = gpu(0)});
    EVENTUALLY(probe->calls == 1);
    return task;
}

TEST(a_dependent_kernel_is_issued_before_its_predecessor_ends)
{
    START(A_GPU);
    for (int next = 0; next < 2; next++) {
        heddle_data *x = vector(64, 0);
        OK(heddle_task_wait(look(x, gpu(next))));
        heddle_task *first = begin_slow_writer(x, 0, false);
        uint64_t issued = describe(gpu(next)).tasks;
        heddle_task *second = add(x, 1, gpu(next));
        EVENTUALLY(describe(gpu(next)).tasks > issued);
        EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(first, 0));
        EXPECT(HEDDLE_BUSY, heddle_task_cancel(second));
        gate_set(true);
        EXPECT_ALL(x, 6);
    }
}

TEST(a_late_failure_cancels_successors_that_were_issued)
{
    START(A_GPU);
    heddle_data *x = vector(64, 0), *y = vector(64, 0);
    struct probe *on_cpu = NEW(struct probe);
    heddle_task *first = begin_slow_writer(x, FAILURE_CODE, false);
    uint64_t issued = describe(gpu(0)).tasks;
    heddle_task *second = copy(x, y, gpu(0));
    heddle_task *third = SUBMIT(NOTHING, HEDDLE_ARGS({y, HEDDLE_READ}), EFFECTS(.probe = on_cpu), .worker = cpu(0));
    EVENTUALLY(describe(gpu(0)).tasks > issued);
    gate_set(true);
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(third));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(second));
    EXPECT(HEDDLE_TASK_FAILED, heddle_task_wait(first));
    assert_true(rig->cpus == 0 || on_cpu->calls == 0);
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(y, HEDDLE_READ));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT_MESSAGE("4242");
}

TEST(a_kernel_can_hold_its_successors_for_its_verdict)
{
    START(A_GPU);
    heddle_data *x = vector(64, 0);
    struct probe *probe = NEW(struct probe);
    begin_slow_writer(x, FAILURE_CODE, true);
    heddle_task *next = SUBMIT(NOTHING, HEDDLE_ARGS({x, HEDDLE_READ}), EFFECTS(.probe = probe), .worker = gpu(0));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(next, 0.02));
    gate_set(true);
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(next));
    assert_int_equal(probe->calls, 0);
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
}

TEST(cancelling_takes_the_readers_of_the_output_and_nothing_else)
{
    START(ANY_RIG);
    heddle_data *x = vector(8, 1), *y = vector(8, 1), *token = barrier();
    struct probe *probe = NEW(struct probe);
    heddle_task *doomed =
        SUBMIT(COPY, HEDDLE_ARGS({y, HEDDLE_WRITE}, {x, HEDDLE_READ}, {token, HEDDLE_READ}), EFFECTS(.probe = probe));
    heddle_task *reader = look(y, NULL), *spared = add(x, 1, NULL);
    OK(heddle_task_cancel(doomed));
    lift_barrier();
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(doomed));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(reader));
    OK(heddle_task_wait(spared));
    EXPECT(HEDDLE_BUSY, heddle_task_cancel(spared));
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
    assert_int_equal(probe->calls, 0);
    EXPECT_ALL(x, 2);
}

TEST(a_cancelled_task_still_keeps_its_neighbours_in_order)
{
    START(ANY_RIG);
    heddle_data *x = vector(8, 1), *y = vector(8, 0);
    SUBMIT(COPY, HEDDLE_ARGS({y, HEDDLE_WRITE}, {x, HEDDLE_READ}, {barrier(), HEDDLE_READ}));
    OK(heddle_task_cancel(fill(x, 2, NULL)));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(fill(x, 3, NULL), 0.02));
    lift_barrier();
    EXPECT_ALL(y, 1);
    EXPECT_ALL(x, 3);
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
}

TEST(cancel_all_spares_what_has_started_and_what_comes_later)
{
    START(ANY_RIG);
    struct outcome *outcome = NEW(struct outcome);
    struct probe *probe = NEW(struct probe);
    heddle_data *token = barrier();
    heddle_task *running = occupy(worker(0));
    EXPECT(HEDDLE_BUSY, heddle_task_cancel(running));
    for (int t = 0; t < 100; t++)
        SUBMIT(NOTHING, HEDDLE_ARGS({token, HEDDLE_READ_WRITE}), EFFECTS(.probe = probe), .callback = record,
               .callback_argument = outcome);
    OK(heddle_cancel_all(runtime));
    heddle_task *later = SUBMIT(NOTHING, HEDDLE_ARGS({token, HEDDLE_WRITE}));
    gate_set(true);
    lift_barrier();
    EXPECT(HEDDLE_CANCELLED, heddle_wait_all(runtime));
    OK(heddle_task_wait(running));
    OK(heddle_task_wait(later));
    assert_int_equal(probe->calls, 0);
    assert_int_equal(outcome->calls, 100);
}

TEST(a_long_chain_is_cancelled_without_exhausting_the_stack)
{
    START(NO_CARD);
    heddle_data *x = vector(1, 0);
    SUBMIT(FILL, HEDDLE_ARGS({x, HEDDLE_WRITE}, {barrier(), HEDDLE_READ}), EFFECTS(.code = 1));
    for (int t = 0; t < 60000; t++)
        OK(heddle_submit(TASK(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE})), NULL));
    heddle_task *last = look(x, NULL);
    lift_barrier();
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(last));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
}

int test_failures(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_failure_cancels_what_reads_its_output_and_the_wait_names_it),
        CASE(the_first_failure_is_the_one_reported),
        CASE(a_failure_spares_its_inputs_and_later_overwrites),
        CASE(a_task_on_an_input_that_failed_long_ago_is_cancelled),
        CASE(a_callback_fires_once_whatever_the_outcome),
        CASE(a_dependent_kernel_is_issued_before_its_predecessor_ends),
        CASE(a_late_failure_cancels_successors_that_were_issued),
        CASE(a_kernel_can_hold_its_successors_for_its_verdict),
        CASE(cancelling_takes_the_readers_of_the_output_and_nothing_else),
        CASE(a_cancelled_task_still_keeps_its_neighbours_in_order),
        CASE(cancel_all_spares_what_has_started_and_what_comes_later),
        CASE(a_long_chain_is_cancelled_without_exhausting_the_stack),
    };
    return RUN_CASES("failures", cases);
}
