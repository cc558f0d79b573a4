/* What a call promises beside its result. */
#include "linalg/elementwise.h"
#include "tests/linalg/groups.h"

#include <dlfcn.h>
#include <heddle/simulate.h>

static uint64_t submitted(void)
{
    heddle_counters counters;
    OK(heddle_counters_read(runtime, &counters));
    return counters.submitted;
}

#define REFUSED(call, text) (EXPECT(HEDDLE_INVALID, call), EXPECT_MESSAGE(text))

TEST(a_bad_call_is_refused_by_name_and_submits_nothing)
{
    START(ANY_RIG);
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.tile = 2}), *none;
    heddle_data *a = lend_dense(dense_definite(HEDDLE_DOUBLE, 6)), *b = lend_dense(dense_random(HEDDLE_DOUBLE, 6, 4));
    heddle_data *singles = lend_dense(dense_definite(HEDDLE_FLOAT, 6)), *five = lend_ints(allocate(20), 5);
    heddle_data *left = part(a, 0, 0, 3, 3), *middle = part(a, 2, 2, 3, 3), *huge;
    OK(heddle_data_temporary(runtime, heddle_matrix(NULL, 5000, 5000, 0, sizeof(double)), &huge));
    uint64_t before = submitted();
    REFUSED(heddle_gemm(NULL, 'N', 'N', 1, a, a, 0, b), "gemm: the heddle_linalg is NULL");
    REFUSED(heddle_gemm(la, 'X', 'N', 1, a, a, 0, b), "`op_a` cannot be 'X'; give one of the letters NTC");
    REFUSED(heddle_gemm(la, 'N', 'N', 1, a, a, 0, b), "6 x 6 and 6 x 6, which do not make C's 6 x 4");
    REFUSED(heddle_gemm(la, 'N', 'N', I, a, b, 0, b), "`alpha` is complex");
    REFUSED(heddle_gemm(la, 'N', 'N', 1, a, b, 0, b), "B and C overlap");
    REFUSED(heddle_gemm(la, 'N', 'N', 1, a, NULL, 0, b), "gemm: B: ");
    REFUSED(heddle_trsm(la, 'L', 'L', 'N', 'N', 1, left, middle), "A and B overlap");
    REFUSED(heddle_trsm(la, 'R', 'L', 'N', 'N', 1, a, b), "must be 4 x 4");
    REFUSED(heddle_potrf(la, 0, a, NULL), "`uplo` cannot be");
    REFUSED(heddle_potrf(la, 'L', b, NULL), "must be square");
    REFUSED(heddle_potrf(la, 'L', singles, NULL), "A has elements of 4 bytes, and must have 8");
    REFUSED(heddle_potrf(la, 'L', a, five), "info must be one int");
    REFUSED(heddle_getrf(la, a, five, NULL), "pivots is 5 x 1, and must be a vector of at least 6");
    EXPECT(HEDDLE_LIMIT, heddle_potrf(la, 'L', huge, NULL));
    REFUSED(heddle_linalg_create(runtime, &(heddle_linalg_desc){.element = 4}, &none), "`element`");
    EXPECT(HEDDLE_INVALID, heddle_linalg_create(NULL, NULL, &none));
    assert_int_equal(submitted(), before);
    REFUSED(heddle_syrk(linalg_of((heddle_linalg_desc){.element = HEDDLE_COMPLEX_FLOAT}), 'L', 'C', 1, b, 0, a), "NT");
}

TEST(a_task_that_fits_nowhere_is_found_before_any_is_submitted)
{
    START_WITH(A_GPU, .gpu_budget = 48 * KIB);
    const struct dense a = dense_definite(HEDDLE_DOUBLE, 128), before = dense_copy(a);
    heddle_data *x = lend_dense(a);
    EXPECT(HEDDLE_NO_WORKER,
           heddle_potrf(linalg_of((heddle_linalg_desc){.device = HEDDLE_GPU, .tile = 64}), 'L', x, NULL));
    OK(heddle_data_unregister(x));
    expect_kept(a, before, 0);
}

TEST(with_no_info_a_bad_matrix_fails_a_task_with_its_code)
{
    START(ANY_RIG);
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.device = rig->gpus ? HEDDLE_GPU : HEDDLE_ANY, .tile = 3});
    for (int is_lu = 0; is_lu < 2; is_lu++) {
        const struct dense a = dense_definite(HEDDLE_DOUBLE, 10);
        for (size_t i = 0; i < 10; i++)
            set(a, i, 7, 0);
        heddle_data *x = lend_dense(a), *b = lend_dense(dense_random(HEDDLE_DOUBLE, 10, 2));
        OK(is_lu ? heddle_gesv(la, x, lend_ints(allocate(40), 10), b, NULL) : heddle_posv(la, 'L', x, b, NULL));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
        assert_int_equal(heddle_error_code(), 8);
        EXPECT(HEDDLE_TASK_FAILED, heddle_data_unregister(b));
    }
}

TEST(a_pivot_out_of_range_fails_a_task)
{
    START(ANY_RIG);
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.device = rig->gpus ? HEDDLE_GPU : HEDDLE_ANY});
    for (int bad = 0; bad <= 3; bad += 3) {
        int *pivots = allocate(2 * sizeof(int));
        pivots[0] = 1;
        pivots[1] = bad;
        OK(heddle_getrs(la, 'N', lend_dense(dense_definite(HEDDLE_DOUBLE, 2)), lend_ints(pivots, 2),
                        lend_dense(dense_random(HEDDLE_DOUBLE, 2, 1))));
        EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    }
}

/* The last tile of A is held, so the product's first tile can end only if no call waits, for the program or another. */
TEST(calls_overlap_with_each_other_and_join_a_group)
{
    START(ANY_RIG);
    heddle_group *group;
    heddle_hold *hold;
    OK(heddle_group_create(runtime, &group));
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.tile = 4, .group = group});
    heddle_data *a = lend_dense(dense_definite(HEDDLE_DOUBLE, 12)), *b = lend_dense(dense_random(HEDDLE_DOUBLE, 12, 4));
    OK(heddle_data_acquire_async(part(a, 8, 8, 4, 4), HEDDLE_READ_WRITE, NULL, NULL, &hold));
    OK(heddle_potrf(la, 'L', a, NULL));
    OK(heddle_trsm(la, 'L', 'L', 'N', 'N', 1, a, b));
    heddle_data *top = part(b, 0, 0, 8, 4);
    OK(heddle_data_acquire(top, HEDDLE_READ));
    OK(heddle_data_release(top));
    EXPECT(HEDDLE_TIMEOUT, heddle_group_wait_for(group, 0));
    OK(heddle_hold_release(hold));
    OK(heddle_group_wait(group));
    heddle_group_destroy(group);
}

TEST(data_stays_on_the_gpu_between_calls)
{
    START(A_GPU);
    if (rig->gpus > 1)
        skip();
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.device = HEDDLE_GPU, .tile = 8});
    const struct dense a = dense_random(HEDDLE_DOUBLE, 32, 32), b = dense_random(HEDDLE_DOUBLE, 32, 8);
    const struct dense square = dense_product(a, a), before = dense_copy(b);
    heddle_data *x = lend_dense(a), *y = lend_dense(b), *product, *pivots;
    uint64_t in = bytes_in(), out = bytes_out();
    OK(heddle_data_temporary(runtime, heddle_matrix(NULL, 32, 32, 0, sizeof(double)), &product));
    OK(heddle_data_temporary(runtime, heddle_vector(NULL, 32, sizeof(int)), &pivots));
    OK(heddle_gemm(la, 'N', 'N', 1, x, x, 0, product));
    OK(heddle_gesv(la, product, pivots, y, NULL));
    OK(heddle_data_unregister(y));
    assert_int_equal(bytes_in() - in, (32 + 8) * 32 * sizeof(double));
    assert_int_equal(bytes_out() - out, 8 * 32 * sizeof(double));
    expect_close(HEDDLE_DOUBLE, dense_product(square, b), before, 1e4);
}

TEST(it_chooses_tiles_for_a_gpu_that_holds_a_quarter_of_the_matrix)
{
    START_WITH(A_GPU, .gpu_budget = 160 * 160 * sizeof(double) / 4);
    const struct dense a = dense_definite(HEDDLE_DOUBLE, 160), b = dense_random(HEDDLE_DOUBLE, 160, 1);
    const struct dense whole = dense_copy(a), before = dense_copy(b);
    heddle_data *y = lend_dense(b);
    OK(heddle_gesv(linalg_of((heddle_linalg_desc){.device = HEDDLE_GPU}), lend_dense(a), lend_ints(allocate(640), 160),
                   y, NULL));
    OK(heddle_data_unregister(y));
    expect_close(HEDDLE_DOUBLE, dense_product(whole, b), before, 1);
}

TEST(a_singular_matrix_of_several_strips_fails_with_its_code)
{
    START_WITH(A_GPU, .gpu_budget = 160 * 160 * sizeof(double) / 4);
    const struct dense a = dense_definite(HEDDLE_DOUBLE, 160);
    for (size_t i = 0; i < 160; i++)
        set(a, i, 7, 0);
    heddle_data *x = lend_dense(a);
    OK(heddle_getrf(linalg_of((heddle_linalg_desc){.device = HEDDLE_GPU}), x, lend_ints(allocate(640), 160), NULL));
    EXPECT(HEDDLE_TASK_FAILED, heddle_wait_all(runtime));
    assert_int_equal(heddle_error_code(), 8);
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_unregister(x));
}

static double by_flops(const heddle_cost_query *query)
{
    return query->work / 50e12;
}

/* Simulated, so that the order is always the same. No memory is touched. */
TEST(qr_in_a_quarter_of_the_memory_writes_most_columns_back_once)
{
    const size_t n = 16384, bytes = n * n * sizeof(double);
    const heddle_simulation_desc machine = {
        .cpus = HEDDLE_NONE, &(heddle_simulated_gpu){.memory = bytes}, 1, .duration = by_flops};
    heddle_runtime *simulated;
    heddle_linalg *la;
    heddle_data *a, *tau;
    heddle_link_info home;
    OK(heddle_simulate_start(&(heddle_config){.gpu_budget = bytes / 4}, &machine, &simulated));
    OK(heddle_linalg_create(simulated, NULL, &la));
    OK(heddle_data_register(simulated, heddle_matrix((void *)0x100000000000, n, n, 0, sizeof(double)), &a));
    OK(heddle_data_temporary(simulated, heddle_vector(NULL, n, sizeof(double)), &tau));
    OK(heddle_geqrf(la, a, tau));
    OK(heddle_data_unregister(a));
    OK(heddle_link_describe(simulated, 0, HEDDLE_HOST, &home));
    heddle_linalg_destroy(la);
    OK(heddle_stop(simulated));
    assert_in_range(home.bytes, bytes, bytes * 3 / 2);
}

enum routine { PRODUCT, CHOLESKY, SOLVE };

/* The tasks of a call on a square A of that order, and a B and C of that many columns, beside one simulated GPU. */
static uint64_t tasks_of(enum routine routine, int cpus, size_t order, size_t columns)
{
    const heddle_simulation_desc machine = {
        .cpus = cpus, &(heddle_simulated_gpu){.memory = (size_t)16 << 30}, 1, .duration = by_flops};
    heddle_runtime *simulated;
    heddle_linalg *la;
    heddle_data *abc[3];
    heddle_worker_info worker;
    uint64_t tasks = 0;
    OK(heddle_simulate_start(NULL, &machine, &simulated));
    OK(heddle_linalg_create(simulated, NULL, &la));
    char *const nowhere[] = {(char *)0x100000000000, (char *)0x200000000000, (char *)0x300000000000};
    for (int i = 0; i < 3; i++)
        OK(heddle_data_register(simulated, heddle_matrix(nowhere[i], order, i ? columns : order, 0, 8), &abc[i]));
    OK(routine == PRODUCT    ? heddle_gemm(la, 'N', 'N', 1, abc[0], abc[1], 0, abc[2])
       : routine == CHOLESKY ? heddle_potrf(la, 'L', abc[0], NULL)
                             : heddle_trsm(la, 'L', 'L', 'N', 'N', 1, abc[0], abc[1]));
    OK(heddle_wait_all(simulated));
    for (int i = 0; i < heddle_worker_count(simulated, HEDDLE_ANY); i++) {
        OK(heddle_worker_describe(heddle_worker_at(simulated, HEDDLE_ANY, i), &worker));
        tasks += worker.tasks;
    }
    heddle_linalg_destroy(la);
    OK(heddle_stop(simulated));
    return tasks;
}

TEST(a_small_call_has_tiles_for_all_the_cores_beside_a_gpu)
{
    assert_int_equal(tasks_of(PRODUCT, 16, 1024, 1024), 4 * 4 * 4);
    assert_int_equal(tasks_of(CHOLESKY, 16, 1024, 1), 8 * 9 * 10 / 6);
    assert_int_equal(tasks_of(CHOLESKY, 16, 2048, 1), 8 * 9 * 10 / 6);
    assert_int_equal(tasks_of(CHOLESKY, 16, 256, 1), 2 * 3 * 4 / 6);
}

TEST(tiles_suit_the_gpu_where_the_cores_have_enough)
{
    assert_int_equal(tasks_of(CHOLESKY, HEDDLE_NONE, 1024, 1), 2 * 3 * 4 / 6);
    assert_int_equal(tasks_of(CHOLESKY, 2, 2048, 1), 4 * 5 * 6 / 6);
    assert_int_equal(tasks_of(CHOLESKY, 128, 4096, 1), 8 * 9 * 10 / 6);
    assert_int_equal(tasks_of(PRODUCT, 16, 2048, 2048), 4 * 4 * 4);
    assert_int_equal(tasks_of(SOLVE, 16, 1024, 16384), 3 * 32);
}

static int factor_in_a_task(heddle_job *job)
{
    return (int)heddle_potrf(heddle_job_context(job), 'L', heddle_job_data(job, 0), NULL);
}

TEST(a_task_can_call_a_routine_on_its_argument)
{
    START(A_CPU);
    const struct dense a = dense_definite(HEDDLE_DOUBLE, 10), before = dense_copy(a);
    heddle_data *x = lend_dense(a);
    submit(&(heddle_task_desc){.kernel = host_kernel(factor_in_a_task, linalg_of((heddle_linalg_desc){.tile = 3})),
                               HEDDLE_ARGS({x, HEDDLE_READ_WRITE}),
                               .device = HEDDLE_CPU});
    OK(heddle_data_unregister(x));
    const struct dense l = dense_triangle('L', 'N', a, 10, 10);
    expect_close(HEDDLE_DOUBLE, dense_product(l, dense_op('T', l)), before, 1);
}

TEST(openblas_gets_its_threads_back)
{
    START(ANY_RIG);
    heddle_linalg *la = linalg_of((heddle_linalg_desc){.tile = 3});
    void *openblas = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (!openblas)
        skip();
    int (*count)(void) = __extension__(int (*)(void)) dlsym(openblas, "openblas_get_num_threads");
    int before = count();
    OK(heddle_potrf(la, 'L', lend_dense(dense_definite(HEDDLE_DOUBLE, 20)), NULL));
    OK(heddle_wait_all(runtime));
    assert_int_equal(count(), before);
}

/* As a GPU swaps: round by round, each all at once. */
static void move_rows(struct swaps swaps, int *rows, int count)
{
    for (int round = 0, begin, end; swaps_of_round(swaps, round, &begin, &end); round++) {
        struct move moves[2 * SWAPS_AT_ONCE];
        int moved[2 * SWAPS_AT_ONCE];
        for (int i = 0; i < 2 * (end - begin); i++)
            moved[i] = rows[(moves[i] = move_at(swaps, begin, end, count, i)).from];
        for (int i = 0; i < 2 * (end - begin); i++)
            rows[moves[i].to] = moved[i];
    }
}

TEST(moves_do_what_swaps_do)
{
    enum { SWAPS = 2 * SWAPS_AT_ONCE + 5, ROWS = SWAPS + 100, FIRST = 7 };
    START(NO_GPU);
    for (int is_backwards = 0; is_backwards < 2; is_backwards++) {
        int pivots[SWAPS], moved[ROWS], swapped[ROWS];
        for (int i = 0; i < ROWS; i++)
            moved[i] = swapped[i] = i;
        for (int made = 0; made < SWAPS; made++) {
            int i = is_backwards ? SWAPS - 1 - made : made, other = (int)draw(ROWS + 20) - 10, kept = swapped[i];
            pivots[i] = FIRST + other + 1;
            if (other >= 0 && other < ROWS) {
                swapped[i] = swapped[other];
                swapped[other] = kept;
            }
        }
        move_rows((struct swaps){pivots, SWAPS, FIRST, is_backwards}, moved, ROWS);
        assert_memory_equal(moved, swapped, sizeof moved);
    }
}

int test_calls(void)
{
    const struct CMUnitTest cases[] = {CASE(a_bad_call_is_refused_by_name_and_submits_nothing),
                                       CASE(a_task_that_fits_nowhere_is_found_before_any_is_submitted),
                                       CASE(with_no_info_a_bad_matrix_fails_a_task_with_its_code),
                                       CASE(a_pivot_out_of_range_fails_a_task),
                                       CASE(calls_overlap_with_each_other_and_join_a_group),
                                       CASE(data_stays_on_the_gpu_between_calls),
                                       CASE(it_chooses_tiles_for_a_gpu_that_holds_a_quarter_of_the_matrix),
                                       CASE(a_singular_matrix_of_several_strips_fails_with_its_code),
                                       CASE(qr_in_a_quarter_of_the_memory_writes_most_columns_back_once),
                                       CASE(a_small_call_has_tiles_for_all_the_cores_beside_a_gpu),
                                       CASE(tiles_suit_the_gpu_where_the_cores_have_enough),
                                       CASE(a_task_can_call_a_routine_on_its_argument),
                                       CASE(openblas_gets_its_threads_back),
                                       CASE(moves_do_what_swaps_do)};
    return RUN_CASES("calls", cases);
}
