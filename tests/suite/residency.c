/* Where the valid copies are, and which bytes move. */
#include "tests/suite/groups.h"

enum { ROWS = 1000, BYTES = ROWS * sizeof(uint32_t) };

TEST(readers_share_copies_and_a_writer_invalidates_the_others)
{
    START(A_GPU);
    heddle_data *x = vector(ROWS, 1);
    assert_true(is_valid(x, HEDDLE_HOST) && !is_valid(x, 0));
    for (int g = 0; g < rig->gpus; g++)
        OK(heddle_task_wait(look(x, gpu(g))));
    for (int g = HEDDLE_HOST; g < rig->gpus; g++)
        assert_true(is_valid(x, g));
    OK(heddle_task_wait(add(x, 1, gpu(0))));
    for (int g = HEDDLE_HOST; g < rig->gpus; g++)
        assert_int_equal(is_valid(x, g), g == 0);
    EXPECT_ALL(x, 2);
    assert_true(is_valid(x, HEDDLE_HOST) && is_valid(x, 0));
    OK(heddle_data_acquire(x, HEDDLE_READ_WRITE));
    OK(heddle_data_release(x));
    assert_false(is_valid(x, 0));
}

TEST(a_stale_copy_is_never_read)
{
    START(ANY_RIG);
    heddle_data *x = vector(1, 0), *sum = vector(1, 0);
    uint32_t workers = (uint32_t)heddle_worker_count(runtime, HEDDLE_ANY), expected = 0;
    for (uint32_t writer = 0; writer <= workers; writer++) {
        if (writer < workers) {
            fill(x, writer + 1, worker((int)writer));
        } else {
            OK(heddle_data_acquire(x, HEDDLE_WRITE));
            host_words(x).base[0] = writer + 1;
            OK(heddle_data_release(x));
        }
        for (uint32_t reader = 0; reader < workers; reader++, expected += writer + 1)
            SUBMIT(COMBINE, HEDDLE_ARGS({sum, HEDDLE_READ_WRITE}, {x, HEDDLE_READ}), .worker = worker((int)reader));
    }
    EXPECT_ALL(sum, expected);
}

TEST(only_the_bytes_that_are_needed_move)
{
    START(A_GPU);
    heddle_data *input = vector(ROWS, 3), *output = vector(ROWS, 0), *wide = matrix(ROWS, 10, 0);
    uint64_t in = bytes_in(), out = bytes_out();
    for (int t = 0; t < 10; t++)
        copy(input, output, gpu(0));
    look(part(wide, 0, 4, ROWS, 1), gpu(0));
    EXPECT_ALL(output, 3);
    OK(heddle_data_unregister(input));
    OK(heddle_data_unregister(output));
    OK(heddle_data_unregister(wide));
    assert_int_equal(bytes_in() - in, 2 * BYTES);
    assert_int_equal(bytes_out() - out, BYTES);
}

TEST(a_value_goes_from_one_gpu_to_another_directly)
{
    START(TWO_GPUS);
    heddle_data *x = vector(ROWS, 0);
    const heddle_link_info there = describe_link(runtime, 0, 1), back = describe_link(runtime, 1, 0);
    fill(x, 1, gpu(0));
    for (int t = 1; t <= 10; t++)
        add(x, 1, gpu(t % 2));
    EXPECT_ALL(x, 11);
    assert_int_equal(describe_link(runtime, 0, 1).copies - there.copies, 5);
    assert_int_equal(describe_link(runtime, 1, 0).bytes - back.bytes, 5 * BYTES);
}

TEST(a_prefetch_follows_the_last_writer)
{
    START(A_GPU);
    heddle_data *x = vector(ROWS, 0);
    heddle_data *token = barrier();
    SUBMIT(FILL, HEDDLE_ARGS({x, HEDDLE_WRITE}, {token, HEDDLE_READ}), EFFECTS(.value = 1), .worker = worker(0));
    OK(heddle_data_prefetch(x, rig->gpus - 1));
    lift_barrier();
    EVENTUALLY(is_valid(x, rig->gpus - 1));
    uint64_t out = bytes_out();
    OK(heddle_task_wait(add(x, 1, gpu(rig->gpus - 1))));
    OK(heddle_data_prefetch(x, HEDDLE_HOST));
    EVENTUALLY(is_valid(x, HEDDLE_HOST));
    EXPECT_ALL(x, 2);
    assert_int_equal(bytes_out() - out, BYTES);
}

TEST(wanted_data_goes_home_while_other_work_is_pending)
{
    START(A_GPU);
    heddle_data *x = vector(ROWS, 0);
    const struct words words = host_words(x);
    struct outcome *outcome = NEW(struct outcome);
    uint64_t out = bytes_out();
    fill(x, 1, gpu(0));
    SUBMIT(NOTHING, HEDDLE_ARGS({x, HEDDLE_READ}, {barrier(), HEDDLE_READ}), .worker = gpu(0));
    OK(heddle_data_unregister_async(x, record, outcome));
    EVENTUALLY(bytes_out() - out == BYTES);
    assert_int_equal(outcome->calls, 0);
    lift_barrier();
    EVENTUALLY(outcome->calls == 1);
    assert_int_equal(count_other(words, 1), 0);
}

TEST(hints_never_fail_or_change_a_result)
{
    START(ANY_RIG);
    heddle_data *x = vector(ROWS, 0), *broken = vector(ROWS, 0);
    heddle_data *const targets[] = {x, broken, temporary(ROWS), vector(WORDS(BUDGET) + 1, 0), barrier()};
    const int places[] = {HEDDLE_HOST, 0, 1, 1000, -1000};
    spoil(broken, gpu(0));
    for (size_t p = 0; p < LENGTH(places); p++) {
        add(x, 1, worker((int)p));
        for (size_t t = 0; t < LENGTH(targets); t++) {
            OK(heddle_data_prefetch(targets[t], places[p]));
            OK(heddle_data_evict(targets[t], places[p]));
        }
    }
    EXPECT_ALL(x, LENGTH(places));
    lift_barrier();
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    OK(heddle_data_prefetch(broken, 0));
}

int test_residency(void)
{
    const struct CMUnitTest cases[] = {
        CASE(readers_share_copies_and_a_writer_invalidates_the_others),
        CASE(a_stale_copy_is_never_read),
        CASE(only_the_bytes_that_are_needed_move),
        CASE(a_value_goes_from_one_gpu_to_another_directly),
        CASE(a_prefetch_follows_the_last_writer),
        CASE(wanted_data_goes_home_while_other_work_is_pending),
        CASE(hints_never_fail_or_change_a_result),
    };
    return RUN_CASES("residency", cases);
}
