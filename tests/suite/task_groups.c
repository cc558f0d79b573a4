/* Groups, optional tasks, submits that never wait, and the counters that tell of them. */
#include "tests/suite/groups.h"

static heddle_group *group(void)
{
    heddle_group *made = NULL;
    OK(heddle_group_create(runtime, &made));
    return made;
}

static heddle_counters counters(void)
{
    heddle_counters read;
    OK(heddle_counters_read(runtime, &read));
    return read;
}

/* On a card it fails after the fact. */
static void spoil_in(heddle_group *in, heddle_data *data, heddle_worker *where)
{
    SUBMIT(FILL, HEDDLE_ARGS({data, HEDDLE_WRITE}), EFFECTS(.value = 1000, .code = FAILURE_CODE), .worker = where,
           .scratch = sizeof(int), .group = in);
}

TEST(a_group_waits_for_its_own_tasks_and_reports_its_own_failure_once)
{
    START(ANY_RIG);
    heddle_counters before = counters();
    heddle_group *good = group(), *bad = group(), *slow = group();
    heddle_data *x = vector(8, 1), *y = vector(8, 1);
    SUBMIT(NOTHING, HEDDLE_ARGS({barrier(), HEDDLE_READ}), .group = slow);
    spoil_in(bad, y, gpu(0));
    SUBMIT(ADD, HEDDLE_ARGS({y, HEDDLE_READ_WRITE}), .group = bad);
    SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE}), EFFECTS(.value = 1), .group = good);
    OK(heddle_group_wait(good));
    EXPECT(HEDDLE_TASK_FAILED, heddle_group_wait(bad));
    EXPECT_MESSAGE("1 failed in all, and 1 cancelled");
    assert_int_equal(heddle_error_code(), FAILURE_CODE);
    OK(heddle_group_wait(bad));
    EXPECT(HEDDLE_TIMEOUT, heddle_group_wait_for(slow, 0.002));
    assert_int_equal(counters().failed - before.failed, 1);
    assert_int_equal(counters().cancelled - before.cancelled, 1);
    assert_int_equal(counters().buffers - before.buffers, 3);
    assert_true(counters().pending >= 1 && counters().submitted >= before.submitted + 4);
    lift_barrier();
    OK(heddle_group_wait(slow));
    OK(heddle_wait_all(runtime));
    assert_int_equal(counters().pending, 0);
}

TEST(cancelling_a_group_spares_other_tasks_and_later_ones)
{
    START(ANY_RIG);
    heddle_group *cancelled = group();
    heddle_data *gate = barrier();
    heddle_task *early = SUBMIT(NOTHING, HEDDLE_ARGS({gate, HEDDLE_READ}), .group = cancelled);
    heddle_task *other = SUBMIT(NOTHING, HEDDLE_ARGS({gate, HEDDLE_READ}), .group = group());
    OK(heddle_group_cancel(cancelled));
    heddle_task *late = SUBMIT(NOTHING, HEDDLE_ARGS({gate, HEDDLE_READ}), .group = cancelled);
    lift_barrier();
    EXPECT(HEDDLE_CANCELLED, heddle_group_wait(cancelled));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(early));
    OK(heddle_task_wait(other));
    OK(heddle_task_wait(late));
}

TEST(what_a_group_never_reported_goes_to_the_runtime)
{
    START(ANY_RIG);
    heddle_group *released = group();
    spoil_in(released, vector(1, 0), NULL);
    heddle_group_destroy(released);
    heddle_group_destroy(released);
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    EXPECT(HEDDLE_INVALID, heddle_group_wait(released));
    EXPECT(HEDDLE_INVALID, heddle_group_cancel(NULL));
    EXPECT(HEDDLE_INVALID, heddle_group_wait(NULL));
    EXPECT(HEDDLE_INVALID, heddle_submit(TASK(NOTHING, .group = released), NULL));
    spoil_in(group(), vector(1, 0), NULL);
    OK(heddle_wait_all(runtime));
    EXPECT(HEDDLE_TASK_FAILED, fixture_stop());
}

TEST(a_group_wait_behind_the_callers_own_acquire_is_an_error)
{
    START(ANY_RIG);
    heddle_group *blocked = group(), *free = group();
    heddle_data *x = vector(1, 0);
    OK(heddle_data_acquire(x, HEDDLE_READ_WRITE));
    SUBMIT(NOTHING, HEDDLE_ARGS({x, HEDDLE_READ}), .group = blocked);
    SUBMIT(NOTHING, .group = free);
    EXPECT(HEDDLE_INVALID, heddle_group_wait(blocked));
    OK(heddle_group_wait(free));
    OK(heddle_data_release(x));
    OK(heddle_group_wait(blocked));
}

TEST(a_cancelled_optional_task_leaves_a_sum_valid_without_its_part)
{
    START(ANY_RIG);
    const heddle_mode modes[] = {HEDDLE_READ_WRITE, HEDDLE_COMMUTE, HEDDLE_REDUCE};
    for (size_t m = 0; m < LENGTH(modes); m++) {
        heddle_data *sum = reducible(vector(4, 100)), *term = vector(4, 0);
        heddle_group *all = group();
        for (int i = 0; i < 12; i++) {
            if (i % 3 == 0)
                spoil_in(all, term, gpu(i));
            else
                fill(term, 1, worker(i));
            SUBMIT(COMBINE, HEDDLE_ARGS({sum, modes[m]}, {term, HEDDLE_READ}), .worker = gpu(i), .group = all,
                   .is_optional = true);
        }
        EXPECT(HEDDLE_TASK_FAILED, heddle_group_wait(all));
        EXPECT_MESSAGE("4 failed in all, and 4 cancelled");
        EXPECT_ALL(sum, 108);
    }
}

TEST(an_optional_task_hides_neither_its_own_failure_nor_a_missing_output)
{
    START(ANY_RIG);
    heddle_data *bad = vector(1, 0), *output = vector(1, 0), *updated = vector(1, 0);
    spoil(bad, NULL);
    SUBMIT(COPY, HEDDLE_ARGS({output, HEDDLE_WRITE}, {bad, HEDDLE_READ}), .is_optional = true);
    SUBMIT(ADD, HEDDLE_ARGS({bad, HEDDLE_READ_WRITE}), .is_optional = true);
    SUBMIT(ADD, HEDDLE_ARGS({updated, HEDDLE_COMMUTE}), EFFECTS(.code = 3), .is_optional = true);
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(output, HEDDLE_READ));
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(bad, HEDDLE_READ));
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(updated, HEDDLE_READ));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
}

TEST(a_submit_that_never_waits_is_refused_with_a_quarter_of_the_window_left)
{
    START_WITH(NO_CARD, .pending_window = 10);
    const heddle_task_desc *desc = TASK(NOTHING, HEDDLE_ARGS({barrier(), HEDDLE_READ}), .never_waits = true);
    for (int i = 0; i < 8; i++)
        OK(heddle_submit(desc, NULL));
    EXPECT(HEDDLE_BUSY, heddle_submit(desc, NULL));
    assert_int_equal(counters().pending, 8);
    assert_int_equal(counters().refused, 1);
    lift_barrier();
    OK(heddle_wait_all(runtime));
    OK(heddle_submit(desc, NULL));
}

static int complain(heddle_job *job)
{
    (void)job;
    return heddle_fail(7, "frame %d is torn", 42);
}

TEST(a_kernels_own_words_are_in_the_report)
{
    START(ANY_RIG);
    for (int i = 0; i < heddle_worker_count(runtime, HEDDLE_ANY); i++) {
        submit(&(heddle_task_desc){.kernel = host_kernel(complain, NULL), .worker = worker(i)});
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        EXPECT_MESSAGE("with code 7: frame 42 is torn");
        assert_int_equal(heddle_error_code(), 7);
    }
}

int test_task_groups(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_group_waits_for_its_own_tasks_and_reports_its_own_failure_once),
        CASE(cancelling_a_group_spares_other_tasks_and_later_ones),
        CASE(what_a_group_never_reported_goes_to_the_runtime),
        CASE(a_group_wait_behind_the_callers_own_acquire_is_an_error),
        CASE(a_cancelled_optional_task_leaves_a_sum_valid_without_its_part),
        CASE(an_optional_task_hides_neither_its_own_failure_nor_a_missing_output),
        CASE(a_submit_that_never_waits_is_refused_with_a_quarter_of_the_window_left),
        CASE(a_kernels_own_words_are_in_the_report),
    };
    return RUN_CASES("task groups", cases);
}
