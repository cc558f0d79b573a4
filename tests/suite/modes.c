/* Temporaries, scratch, discards, commuting writes, reductions and reads on the host. */
#include "tests/suite/groups.h"

static void expect_unreadable(heddle_data *data)
{
    const heddle_mode modes[] = {HEDDLE_READ, HEDDLE_READ_WRITE, HEDDLE_COMMUTE, HEDDLE_REDUCE, HEDDLE_READ_ON_HOST};
    reducible(data);
    for (size_t m = 0; m < LENGTH(modes); m++)
        EXPECT(HEDDLE_INVALID, heddle_submit(TASK(NOTHING, HEDDLE_ARGS({data, modes[m]})), NULL));
    EXPECT(HEDDLE_INVALID, heddle_data_acquire(data, HEDDLE_READ));
}

TEST(a_temporary_cannot_be_read_until_all_of_it_is_written)
{
    START(ANY_RIG);
    heddle_data *x = temporary(100);
    expect_unreadable(x);
    fill(part(x, 0, 0, 60, 1), 4, gpu(0));
    expect_unreadable(x);
    fill(part(x, 60, 0, 40, 1), 4, cpu(0));
    add(x, 1, gpu(1));
    EXPECT_ALL(x, 5);
    OK(heddle_data_unregister(temporary(100)));
}

TEST(a_temporary_that_stays_on_one_gpu_is_never_copied)
{
    START(A_GPU);
    uint64_t before = bytes_in() + bytes_out();
    heddle_data *x = temporary(1000);
    fill(x, 1, gpu(0));
    add(x, 1, gpu(0));
    OK(heddle_data_unregister(x));
    assert_int_equal(bytes_in() + bytes_out(), before);
}

TEST(a_discarded_value_is_never_copied_and_cannot_be_read)
{
    START(ANY_RIG);
    heddle_data *x = vector(1000, 1), *y = vector(1000, 0);
    SUBMIT(FILL, HEDDLE_ARGS({x, HEDDLE_WRITE}, {barrier(), HEDDLE_READ}), EFFECTS(.value = 2), .worker = gpu(0));
    copy(x, y, gpu(0));
    OK(heddle_data_discard(x));
    OK(heddle_data_discard(x));
    expect_unreadable(x);
    lift_barrier();
    EXPECT_ALL(y, 2);
    fill(x, 3, gpu(0));
    EXPECT_ALL(x, 3);

    uint64_t before = bytes_out();
    OK(heddle_task_wait(fill(x, 4, gpu(0))));
    OK(heddle_data_discard(x));
    OK(heddle_data_unregister(x));
    assert_int_equal(bytes_out(), before);
}

static int check_scratch(heddle_job *job)
{
    return !heddle_scratch(job) || (uintptr_t)heddle_scratch(job) % 256 != 0;
}

TEST(scratch_is_aligned_and_given_back)
{
    START(ANY_RIG);
    heddle_kernel *checking = host_kernel(check_scratch, NULL);
    for (int t = 0; t < 60; t++)
        submit(&(heddle_task_desc){.kernel = checking, .scratch = t % 4 ? BUDGET / 2 + 1 : 1, .worker = worker(t)});
    OK(heddle_wait_all(runtime));
}

static heddle_task *contribute(heddle_data *sum, heddle_mode mode, uint32_t value, heddle_worker *where)
{
    return SUBMIT(ADD, HEDDLE_ARGS({sum, mode}), EFFECTS(.value = value), .worker = where);
}

TEST(commuting_and_reducing_tasks_overtake_a_sibling_that_waits)
{
    START(ANY_RIG);
    const heddle_mode modes[] = {HEDDLE_COMMUTE, HEDDLE_REDUCE};
    for (size_t m = 0; m < LENGTH(modes); m++) {
        heddle_data *sum = reducible(vector(16, 1));
        SUBMIT(ADD, HEDDLE_ARGS({sum, modes[m]}, {barrier(), HEDDLE_READ}), EFFECTS(.value = 10));
        OK(heddle_task_wait_for(contribute(sum, modes[m], 100, gpu(0)), 10));
        EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(look(sum, NULL), 0.005));
        lift_barrier();
        EXPECT_ALL(sum, 111);
    }
}

TEST(commuting_tasks_run_one_at_a_time_and_reducing_ones_together)
{
    START(A_CPU);
    heddle_data *x = vector(16, 0), *y = reducible(vector(16, 0));
    struct probe *commuting = NEW(struct probe), *reducing = NEW(struct probe);
    gate_set(false);
    for (int w = 0; w < 2; w++)
        SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_COMMUTE}), EFFECTS(1, 0, true, commuting), .worker = cpu(w));
    EVENTUALLY(commuting->calls > 0);
    EXPECT(HEDDLE_TIMEOUT, heddle_wait_all_for(runtime, 0.02));
    assert_int_equal(commuting->calls, 1);
    gate_set(true);
    EXPECT_ALL(x, 2);

    gate_set(false);
    for (int w = 0; w < 2; w++)
        SUBMIT(ADD, HEDDLE_ARGS({y, HEDDLE_REDUCE}), EFFECTS(1, 0, true, reducing), .worker = cpu(w));
    EVENTUALLY(reducing->calls == 2);
    gate_set(true);
    EXPECT_ALL(y, 2);
}

TEST(tasks_that_commute_on_several_buffers_do_not_deadlock)
{
    START(ANY_RIG);
    heddle_data *forks[5];
    for (size_t f = 0; f < LENGTH(forks); f++)
        forks[f] = vector(16, 0);
    for (int t = 0; t < 200; t++)
        SUBMIT(ADD, HEDDLE_ARGS({forks[t % 5], HEDDLE_COMMUTE}, {forks[(t + 1) % 5], HEDDLE_COMMUTE}),
               EFFECTS(.value = 1), .worker = t % 3 ? worker(t / 3) : NULL);
    for (size_t f = 0; f < LENGTH(forks); f++)
        EXPECT_ALL(forks[f], 40);
}

TEST(each_contribution_counts_once_also_across_eviction)
{
    START(ANY_RIG);
    heddle_data *sum = reducible(vector(WORDS(BUDGET / 4), 1000)), *hog = temporary(WORDS(BUDGET));
    for (uint32_t round = 1; round <= 2; round++) {
        for (int t = 0; t < 12; t++) {
            OK(heddle_task_wait(contribute(sum, HEDDLE_REDUCE, 1, worker(t))));
            OK(heddle_task_wait(SUBMIT(NOTHING, HEDDLE_ARGS({hog, HEDDLE_WRITE}), .worker = worker(t))));
        }
        EXPECT_ALL(sum, 1000 + 12 * round);
        EXPECT_ALL(sum, 1000 + 12 * round);
    }
}

TEST(an_overwrite_replaces_an_open_reduction_and_unregister_ends_one)
{
    START(ANY_RIG);
    heddle_data *sum = reducible(matrix(5, 3, 1));
    const struct words words = host_words(sum);
    contribute(sum, HEDDLE_REDUCE, 100, gpu(0));
    fill(sum, 5, NULL);
    contribute(sum, HEDDLE_REDUCE, 1, gpu(0));
    contribute(sum, HEDDLE_REDUCE, 1, cpu(0));
    OK(heddle_data_unregister(sum));
    assert_int_equal(count_other(words, 7), 0);
}

TEST(a_failed_contribution_spoils_the_sum)
{
    START(ANY_RIG);
    const heddle_mode modes[] = {HEDDLE_COMMUTE, HEDDLE_REDUCE};
    for (size_t m = 0; m < LENGTH(modes); m++) {
        heddle_data *sum = reducible(vector(16, 1));
        contribute(sum, modes[m], 1, cpu(0));
        SUBMIT(ADD, HEDDLE_ARGS({sum, modes[m]}), EFFECTS(.code = 1), .scratch = sizeof(int), .worker = gpu(0));
        contribute(sum, modes[m], 1, gpu(0));
        EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(sum, HEDDLE_READ));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        fill(sum, 1, NULL);
        contribute(sum, modes[m], 1, gpu(0));
        EXPECT_ALL(sum, 2);
    }
}

static int refuse(heddle_job *job)
{
    (void)job;
    return FAILURE_CODE;
}

TEST(a_failed_identity_or_combine_spoils_the_sum)
{
    START(ANY_RIG);
    heddle_kernel *refusing = host_kernel(refuse, NULL);
    for (int broken = 0; broken < 2; broken++) {
        heddle_data *sum = vector(16, 1);
        OK(heddle_data_set_reduction(sum, broken ? kernels[FILL] : refusing, broken ? refusing : kernels[COMBINE]));
        contribute(sum, HEDDLE_REDUCE, 1, gpu(0));
        EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(sum, HEDDLE_READ));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        EXPECT_MESSAGE("4242");
    }
}

TEST(a_reduction_needs_its_kernels_and_mixes_with_no_other_mode)
{
    START(ANY_RIG);
    heddle_data *sum = vector(16, 1);
    EXPECT(HEDDLE_INVALID, heddle_submit(TASK(ADD, HEDDLE_ARGS({sum, HEDDLE_REDUCE})), NULL));
    EXPECT(HEDDLE_INVALID, heddle_data_set_reduction(sum, kernels[FILL], NULL));
    reducible(sum);
    EXPECT(HEDDLE_INVALID, heddle_submit(TASK(ADD, HEDDLE_ARGS({sum, HEDDLE_REDUCE}, {sum, HEDDLE_READ})), NULL));
    EXPECT_ALL(sum, 1);
}

static int expect_seven_on_host(heddle_job *job)
{
    return count_other(words_of(heddle_arg(job, 0)), 7) != 0;
}

TEST(what_is_read_on_the_host_has_really_arrived)
{
    START(ANY_RIG);
    heddle_kernel *checking = host_kernel(expect_seven_on_host, NULL);
    heddle_data *pivots[] = {vector(1000, 0), temporary(1000)};
    for (int t = 0; t < 20; t++) {
        fill(pivots[t % 2], 7, gpu(0));
        submit(&(heddle_task_desc){
            .kernel = checking, HEDDLE_ARGS({pivots[t % 2], HEDDLE_READ_ON_HOST}), .worker = gpu(t / 2)});
        fill(pivots[t % 2], 0, worker(t));
    }
    OK(heddle_wait_all(runtime));
}

int test_modes(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_temporary_cannot_be_read_until_all_of_it_is_written),
        CASE(a_temporary_that_stays_on_one_gpu_is_never_copied),
        CASE(a_discarded_value_is_never_copied_and_cannot_be_read),
        CASE(scratch_is_aligned_and_given_back),
        CASE(commuting_and_reducing_tasks_overtake_a_sibling_that_waits),
        CASE(commuting_tasks_run_one_at_a_time_and_reducing_ones_together),
        CASE(tasks_that_commute_on_several_buffers_do_not_deadlock),
        CASE(each_contribution_counts_once_also_across_eviction),
        CASE(an_overwrite_replaces_an_open_reduction_and_unregister_ends_one),
        CASE(a_failed_contribution_spoils_the_sum),
        CASE(a_failed_identity_or_combine_spoils_the_sum),
        CASE(a_reduction_needs_its_kernels_and_mixes_with_no_other_mode),
        CASE(what_is_read_on_the_host_has_really_arrived),
    };
    return RUN_CASES("modes", cases);
}
