/* Each example gives the right answer on each kind of machine. */
#include "tests/examples/run.h"

#include <heddle/heddle.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Heddle's settings, from the command line. */
static const char *machine;

static double gpu_tasks(void)
{
    return (printed("gpu 0: ") ? figure("gpu 0: ") : 0) + (printed("gpu 1: ") ? figure("gpu 1: ") : 0);
}

/* The matrix min(i, j), times 4, is dense, and its factor is a triangle of twos. Lowering diagonal entry `spoilt` by 5
 * takes that row's pivot from 4 to -1. */
static void write_dense_matrix(int n, int spoilt)
{
    FILE *file = fopen("dense.mtx", "w");
    assert_non_null(file);
    fprintf(file, "%%%%MatrixMarket matrix array integer symmetric\n%d %d\n", n, n);
    for (int j = 1; j <= n; j++)
        for (int i = j; i <= n; i++)
            fprintf(file, "%d\n", 4 * j - (i == j && j == spoilt ? 5 : 0));
    assert_int_equal(fclose(file), 0);
}

static void cholesky_takes_any_tile_in_either_order(void **state)
{
    (void)state;
    static const char *const commands[] = {"cholesky dense.mtx --tile 32", "cholesky dense.mtx --tile 32 --order right",
                                           "cholesky dense.mtx --tile 7 --repeat 2"};
    static const double tasks[] = {20, 20, 2 * 680};
    write_dense_matrix(100, 0);
    for (size_t i = 0; i < 3; i++) {
        run(0, machine, commands[i]);
        assert_figure("log determinant: ", 100 * log(4), 1e-9);
        assert_figure("cpus: ", tasks[i] - gpu_tasks(), 0);
    }
}

static void cholesky_generates_the_same_matrix_for_any_tile(void **state)
{
    (void)state;
    run(0, "HEDDLE_GPUS=0", "cholesky --size 600 --tile 1000");
    double expected = figure("log determinant: ");
    assert_figure("log determinant: ", 600 * log(600), 1);
    run(0, machine, "cholesky --size 600 --tile 40");
    assert_figure("log determinant: ", expected, 1e-8);
    assert_figure("residual: ", 0, 1e-14);
}

static void cholesky_finds_the_bad_pivot(void **state)
{
    (void)state;
    write_dense_matrix(100, 70);
    run(1, machine, "cholesky dense.mtx --tile 16");
    assert_printed("not positive definite: the pivot in row 70 is");
    assert_false(printed("log determinant"));
}

static void cg_converges(void **state)
{
    (void)state;
    run(0, machine, "cg --size 500 --tile 90");
    assert_figure("residual: ", 0, 2e-10);
    assert_in_range(figure("iterations: "), 50, 120);
    write_dense_matrix(20, 0);
    run(0, machine, "cg dense.mtx --tile 7");
    assert_printed("20 rows, 400 nonzeros");
    assert_figure("residual: ", 0, 2e-10);
}

static void cg_says_why_it_gives_up(void **state)
{
    (void)state;
    write_dense_matrix(20, 10);
    run(1, machine, "cg dense.mtx --tile 7");
    assert_printed("not positive definite");
    run(1, machine, "cg --size 500 --iterations 3");
    assert_printed("after 3 iterations");
}

static void recursive_cholesky_takes_any_blocks_and_tiles(void **state)
{
    (void)state;
    run(0, machine, "recursive --size 150 --block 40 --tile 9");
    assert_figure("residual: ", 0, 1e-12);
}

static void filter_matches_a_plain_loop(void **state)
{
    (void)state;
    bool is_card_alone = strstr(machine, "HEDDLE_GPUS=1"); /* The sum is for CPUs only. */
    run(0, is_card_alone ? "HEDDLE_CPUS=1 HEDDLE_GPUS=1 HEDDLE_SCHED=eager" : machine,
        "filter --size 10000 --tile 700");
    assert_figure("plain loop: ", 0, 1e-12);
    assert_figure("cpus: ", 2 * 15 - gpu_tasks(), 0);
}

static void heat_matches_a_plain_loop(void **state)
{
    (void)state;
    run(0, machine, "heat --size 25 --tile 10 --steps 11");
    assert_figure("plain loop: ", 0, 1e-14);
    assert_figure("cpus: ", 27 * 11 - gpu_tasks(), 0);
    run(0, machine, "heat --size 5 --tile 1 --steps 4");
    assert_figure("plain loop: ", 0, 1e-14);
}

static void the_library_factors_a_matrix_or_names_the_bad_pivot(void **state)
{
    (void)state;
    write_dense_matrix(100, 0);
    run(0, machine, "dense dense.mtx");
    assert_figure("log determinant: ", 100 * log(4), 1e-9);
    write_dense_matrix(100, 70);
    run(1, machine, "dense dense.mtx");
    assert_printed("not positive definite: the pivot in row 70 is");
}

static void the_embedded_graph_matches_the_program_as_it_was(void **state)
{
    (void)state;
    run(0, machine, "embedded --rows 300 --columns 50 --block 16 --steps 5");
    assert_figure("mean difference: ", 0, 0);
    assert_in_range(figure("cpus: ") + gpu_tasks(), 40, 80); /* On a card it runs twice, to warm up. */
}

static void the_pipeline_loses_only_corrupt_frames_and_those_it_drops(void **state)
{
    (void)state;
    if (strstr(machine, "tiny.json")) /* It has no CPU worker for the first stages. */
        skip();
    const char *settings = strstr(machine, "HEDDLE_GPUS=1") ? "HEDDLE_GPUS=1" : machine;
    run(0, settings, "pipeline --side 24 --frames 200 --corrupt-every 7");
    assert_figure("corrupt: ", 28, 0);
    assert_printed("dropped: 0\ncounted: 172, and the histogram is exact");
    run(0, settings, "pipeline --side 96 --radius 6 --frames 300 --rate 2000000000");
    assert_true(figure("dropped: ") > 0);
    assert_figure("failed, ", figure("dropped: "), 0); /* The counter of refused submits. */
    assert_printed("the histogram is exact");
}

static void the_pipeline_stays_one_size_over_a_million_frames(void **state)
{
    (void)state;
    run(0, "HEDDLE_GPUS=0 HEDDLE_TRACE=ring.json HEDDLE_TRACE_RING=1000", "pipeline --side 8 --frames 50000");
    double kibibytes = figure("buffers; ");
    run(0, "HEDDLE_GPUS=0 HEDDLE_TRACE=ring.json HEDDLE_TRACE_RING=1000", "pipeline --side 8 --frames 1000000");
    assert_printed("counted: 990000,");
    assert_figure("buffers; ", kibibytes, 4096); /* Five bytes for each further frame would show. */
}

static bool has_gpu(void)
{
    heddle_runtime *runtime;
    assert_int_equal(heddle_start(&(heddle_config){.models = HEDDLE_MODELS_PRIVATE}, &runtime), HEDDLE_OK);
    bool found = heddle_worker_count(runtime, HEDDLE_GPU) > 0;
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
    return found;
}

int main(int argc, char **argv)
{
    machine = argc > 1 ? argv[1] : "";
    const struct CMUnitTest endurance[] = {cmocka_unit_test(the_pipeline_stays_one_size_over_a_million_frames)};
    if (strcmp(machine, "--endurance") == 0)
        return cmocka_run_group_tests(endurance, enter_scratch_directory, leave_scratch_directory);
    if (strcmp(machine, "--real-gpu") == 0) {
        if (!has_gpu())
            return 77;
        machine = "HEDDLE_CPUS=0 HEDDLE_GPUS=1";
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(cholesky_takes_any_tile_in_either_order),
                                       cmocka_unit_test(cholesky_generates_the_same_matrix_for_any_tile),
                                       cmocka_unit_test(cholesky_finds_the_bad_pivot),
                                       cmocka_unit_test(cg_converges),
                                       cmocka_unit_test(cg_says_why_it_gives_up),
                                       cmocka_unit_test(recursive_cholesky_takes_any_blocks_and_tiles),
                                       cmocka_unit_test(filter_matches_a_plain_loop),
                                       cmocka_unit_test(heat_matches_a_plain_loop),
                                       cmocka_unit_test(the_library_factors_a_matrix_or_names_the_bad_pivot),
                                       cmocka_unit_test(the_embedded_graph_matches_the_program_as_it_was),
                                       cmocka_unit_test(the_pipeline_loses_only_corrupt_frames_and_those_it_drops)};
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
