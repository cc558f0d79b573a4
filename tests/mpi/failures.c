/* What goes wrong on one rank reaches all, and misuse changes nothing. */
#include "tests/mpi/ranks.h"

TEST(a_failure_cancels_its_dependents_on_other_ranks_and_no_others)
{
    begin((heddle_config){0}, 0);
    uint64_t numbers[3] = {0};
    heddle_data *a = share(1, &numbers[0], 1), *b = share(0, &numbers[1], 1), *c = share(0, &numbers[2], 1);
    OK(ADD(a, c));
    OK(SUBMIT(.kernel = failing, HEDDLE_ARGS({a, HEDDLE_READ_WRITE})));
    for (int hop = 0; hop < 20; hop++)
        OK(hop % 2 ? ADD(b, a) : ADD(a, b));
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_read(mpi, b, HEDDLE_MPI_ALL, &(uint64_t){0}, 0));
    EXPECT_MESSAGE("with code 7");
    assert_int_equal(heddle_error_code(), 7);
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_wait_all(mpi));
    EXPECT_MESSAGE("rank 1: task \"failing\" failed");
    assert_int_equal(heddle_error_code(), 7);
    assert_int_equal(read_on_all(c), 1);
    end(HEDDLE_OK);
}

TEST(a_cancellation_crosses_ranks_as_one)
{
    begin((heddle_config){0}, 0);
    uint64_t numbers[2] = {0};
    heddle_data *a = share(0, &numbers[0], 1), *b = share(1, &numbers[1], 1);
    heddle_group *group = NULL;
    OK(heddle_group_create(runtime, &group));
    OK(SUBMIT(.kernel = gated, HEDDLE_ARGS({a, HEDDLE_READ_WRITE})));
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({a, HEDDLE_READ_WRITE}), .group = group));
    OK(ADD(a, b));
    if (rank == 0) {
        OK(heddle_group_cancel(group));
        open_gate();
    }
    EXPECT(HEDDLE_CANCELLED, heddle_mpi_wait_all(mpi));
    EXPECT_MESSAGE("rank 0: ");
    EXPECT(rank == 0 ? HEDDLE_CANCELLED : HEDDLE_OK, heddle_group_wait(group));
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_read(mpi, b, HEDDLE_MPI_ALL, &(uint64_t){0}, 0));
    end(HEDDLE_OK);
}

TEST(a_task_that_only_one_rank_cannot_run_fails_on_all)
{
    begin((heddle_config){.gpus = rank == 1 ? HEDDLE_NONE : 0}, 0);
    uint64_t numbers[2] = {0};
    heddle_data *a = share(1, &numbers[0], 1), *b = share(0, &numbers[1], 1);
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({b, HEDDLE_READ_WRITE}), .device = HEDDLE_GPU));
    assert_int_equal(read_on_all(b), 1);
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({a, HEDDLE_READ_WRITE}), .device = HEDDLE_GPU));
    OK(ADD(a, b));
    EXPECT(HEDDLE_NO_WORKER, heddle_mpi_wait_all(mpi));
    EXPECT_MESSAGE("rank 1: task \"add\" is pinned to GPUs");
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_read(mpi, b, HEDDLE_MPI_ALL, &(uint64_t){0}, 0));
    end(HEDDLE_OK);
}

TEST(memory_that_the_owner_cannot_register_and_an_unwritten_temporary_have_no_value)
{
    begin((heddle_config){0}, 0);
    uint64_t numbers[2] = {0};
    share(1, &numbers[0], 1);
    heddle_data *again = share(1, &numbers[0], 1), *sum = share(0, &numbers[1], 1);
    OK(ADD(again, sum));
    EXPECT(HEDDLE_INVALID, heddle_mpi_wait_all(mpi));
    EXPECT_MESSAGE("rank 1: ");
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_read(mpi, share(0, NULL, 1), HEDDLE_MPI_ALL, &(uint64_t){0}, 0));
    end(HEDDLE_INVALID);
    EXPECT_MESSAGE("write it first");
    assert_int_equal(numbers[1], 0);
}

TEST(a_gpu_that_faults_on_one_rank_is_reported_on_all)
{
    begin((heddle_config){.gpus = 1, .machine = rig_machine(1, rank == 1 ? "\"launch\": 1" : "")}, 0);
    uint64_t numbers[2] = {0};
    heddle_data *a = share(1, &numbers[0], 1), *b = share(0, &numbers[1], 1);
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({a, HEDDLE_READ_WRITE}), .device = HEDDLE_GPU));
    OK(ADD(a, b));
    OK(heddle_mpi_unregister(mpi, a));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_mpi_wait_all(mpi));
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_read(mpi, b, HEDDLE_MPI_ALL, &(uint64_t){0}, 0));
    end(HEDDLE_OK);
}

TEST(a_failure_of_one_runtimes_own_task_is_reported_on_all)
{
    begin((heddle_config){0}, 0);
    if (rank == last_rank)
        OK(heddle_submit(&(heddle_task_desc){.kernel = failing}, NULL));
    EXPECT(HEDDLE_TASK_FAILED, heddle_mpi_wait_all(mpi));
    end(HEDDLE_OK);
}

TEST(a_rank_without_memory_breaks_the_graph_on_all)
{
    begin((heddle_config){0}, 0);
    uint64_t number = 0;
    heddle_data *a = share(1, &number, 1), *vast;
    heddle_status status = heddle_mpi_register(mpi, 1, &(heddle_view){.rows = 1UL << 60, .element_size = 1}, &vast);
    EXPECT(rank == 1 ? HEDDLE_NO_MEMORY : HEDDLE_OK, status);
    if (!status)
        assert_int_not_equal(heddle_mpi_read(mpi, a, HEDDLE_MPI_ALL, &(uint64_t){0}, 0), HEDDLE_OK);
    end(HEDDLE_NO_MEMORY);
    EXPECT_MESSAGE("rank 1: the host has no memory");
}

TEST(a_start_that_fails_on_one_rank_fails_on_all)
{
    begin((heddle_config){0}, 0);
    heddle_mpi *second;
    EXPECT(HEDDLE_INVALID, heddle_mpi_start(rank == 1 ? NULL : runtime, MPI_COMM_WORLD, NULL, &second));
    EXPECT_MESSAGE("rank 1: ");
    assert_null(second);
    EXPECT(HEDDLE_INVALID, heddle_mpi_start(runtime, MPI_COMM_NULL, NULL, &second));
    end(HEDDLE_OK);
}

static void wait_in_callback(heddle_status status, void *result)
{
    (void)status;
    *(heddle_status *)result = heddle_mpi_wait_all(mpi);
}

TEST(misuse_is_refused_and_changes_nothing)
{
    begin((heddle_config){0}, 0);
    uint64_t numbers[3] = {0};
    heddle_data *a = share(1, &numbers[0], 1), *gone = share(0, &numbers[1], 1), *plain, *refused;
    heddle_view view = {.ptr = &numbers[2], .rows = 1, .element_size = 8};
    OK(heddle_data_register(runtime, &view, &plain));
    OK(heddle_mpi_unregister(mpi, gone));
    if (rank == 0) {
        EXPECT(HEDDLE_INVALID, heddle_mpi_unregister(mpi, gone));
        EXPECT(HEDDLE_INVALID, ADD(gone, a));
        EXPECT(HEDDLE_INVALID, ADD(plain, a));
        EXPECT_MESSAGE("argument 0 is a handle that heddle_mpi_register() did not make");
        EXPECT(HEDDLE_INVALID, SUBMIT(.kernel = add, HEDDLE_ARGS({a, HEDDLE_REDUCE})));
        EXPECT(HEDDLE_INVALID, SUBMIT(.kernel = add, .never_waits = true));
        EXPECT(HEDDLE_INVALID, SUBMIT(.kernel = add, .arg_count = 1));
        EXPECT(HEDDLE_LIMIT, SUBMIT(.kernel = add, .arg_count = HEDDLE_MAX_ARGS + 1));
        EXPECT(HEDDLE_INVALID, heddle_mpi_submit(mpi, NULL, NULL));
        EXPECT(HEDDLE_INVALID, heddle_mpi_register(mpi, ranks, &view, &refused));
        EXPECT(HEDDLE_INVALID,
               heddle_mpi_register(mpi, 0, &(heddle_view){.rows = SIZE_MAX, .element_size = 8}, &refused));
        EXPECT(HEDDLE_INVALID, heddle_mpi_read(mpi, a, -2, numbers, 0));
        EXPECT(HEDDLE_INVALID, heddle_mpi_wait_all(NULL));
    }
    EXPECT(HEDDLE_INVALID, heddle_data_acquire(a, HEDDLE_WRITE));
    EXPECT(HEDDLE_INVALID, heddle_mpi_read(mpi, a, HEDDLE_MPI_ALL, NULL, 0));
    heddle_status inside = HEDDLE_INVALID * (rank != 1);
    OK(SUBMIT(.kernel = add, HEDDLE_ARGS({a, HEDDLE_READ_WRITE}), .callback = wait_in_callback,
              .callback_argument = &inside));
    assert_int_equal(read_on_all(a), 1);
    OK(heddle_data_unregister(plain));
    end(HEDDLE_OK);
    EXPECT(HEDDLE_INVALID, inside);
}

int test_failures(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_cancels_its_dependents_on_other_ranks_and_no_others),
        cmocka_unit_test(a_cancellation_crosses_ranks_as_one),
        cmocka_unit_test(a_task_that_only_one_rank_cannot_run_fails_on_all),
        cmocka_unit_test(memory_that_the_owner_cannot_register_and_an_unwritten_temporary_have_no_value),
        cmocka_unit_test(a_gpu_that_faults_on_one_rank_is_reported_on_all),
        cmocka_unit_test(a_failure_of_one_runtimes_own_task_is_reported_on_all),
        cmocka_unit_test(a_rank_without_memory_breaks_the_graph_on_all),
        cmocka_unit_test(a_start_that_fails_on_one_rank_fails_on_all),
        cmocka_unit_test(misuse_is_refused_and_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
