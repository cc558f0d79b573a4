/* Ranks that make different calls get an error, and never each other's data. */
#include "tests/mpi/ranks.h"

static void expect_broken(void)
{
    EXPECT(HEDDLE_INVALID, heddle_mpi_wait_all(mpi));
    EXPECT_MESSAGE("disagree");
    EXPECT(HEDDLE_INVALID, SUBMIT(.kernel = failing));
    if (rank == 0) /* Nobody need answer any more. */
        EXPECT(HEDDLE_INVALID, heddle_mpi_wait_all(mpi));
    end(HEDDLE_INVALID);
}

TEST(on_a_shape)
{
    begin((heddle_config){0}, 0);
    uint64_t sent[2] = {5, 5}, sum = 0;
    heddle_data *from = share(0, sent, rank == 0 ? 2 : 1), *to = share(1, &sum, 1);
    ADD(from, to);
    expect_broken();
    assert_int_equal(sum, 0);
}

TEST(on_an_owner_so_that_each_waits_for_the_next)
{
    begin((heddle_config){0}, 0);
    uint64_t number = 5, seen = 0;
    heddle_data *data = share((rank + 1) % ranks, &number, 1);
    EXPECT(HEDDLE_INVALID, heddle_mpi_read(mpi, data, rank, &seen, 0));
    EXPECT_MESSAGE("at or before its call number 2");
    expect_broken();
    assert_int_equal(seen, 0);
}

TEST(on_a_mode_where_nothing_is_sent)
{
    begin((heddle_config){0}, 0);
    uint64_t number = 0;
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({share(0, &number, 1), rank == 1 ? HEDDLE_READ : HEDDLE_READ_WRITE})));
    expect_broken();
}

TEST(on_when_to_wait)
{
    begin((heddle_config){0}, 0);
    uint64_t numbers[2] = {0};
    heddle_data *from = share(0, &numbers[0], 1), *to = share(1, &numbers[1], 1);
    if (rank == 0)
        EXPECT(HEDDLE_INVALID, heddle_mpi_wait_all(mpi));
    ADD(from, to);
    expect_broken();
}

TEST(on_everything_while_they_wait_for_room)
{
    begin((heddle_config){.pending_window = 2}, 1);
    uint64_t numbers[2] = {0};
    heddle_data *from = share((rank + 1) % ranks, &numbers[0], 1), *to = share(rank, &numbers[1], 1);
    heddle_status status = HEDDLE_OK;
    while (!status && !(status = ADD(from, to)))
        status = SUBMIT(.kernel = add, HEDDLE_ARGS({from, HEDDLE_READ_WRITE}));
    EXPECT(HEDDLE_INVALID, status);
    expect_broken();
}

int test_disagreements(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_a_shape), cmocka_unit_test(on_an_owner_so_that_each_waits_for_the_next),
        cmocka_unit_test(on_a_mode_where_nothing_is_sent), cmocka_unit_test(on_when_to_wait),
        cmocka_unit_test(on_everything_while_they_wait_for_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
