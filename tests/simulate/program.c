/* Usage: simulate_program WINDOW. A simulated run of two phases that makes every kind of call, to be traced. It prints
 * the seconds of its last phase. */
#include "examples/common/example.h"

#include <heddle/simulate.h>
#include <stdlib.h>

enum { TILES = 8, TILE = 1 << 20, STEPS = 10 };

#define PAUSE_SECONDS 100.0

static double cost(const heddle_cost_query *query)
{
    heddle_worker_info worker;
    check(heddle_worker_describe(query->worker, &worker));
    return 5e-3 / worker.speed;
}

static int never_runs(heddle_job *job)
{
    (void)job;
    return 1;
}

static void run_phase(heddle_runtime *runtime, heddle_kernel *kernel, heddle_data *sum)
{
    heddle_data *whole = register_vector(runtime, (void *)TILE, (size_t)TILES * TILE, 1), *tiles[TILES];
    heddle_task *last = NULL;
    check(heddle_data_tile(whole, TILE, 1, tiles, TILES));
    check(heddle_data_prefetch(tiles[0], 0));
    for (int i = 0; i < TILES * STEPS; i++)
        SUBMIT(.kernel = kernel,
               HEDDLE_ARGS({tiles[i % TILES], HEDDLE_READ_WRITE}, {tiles[(i + TILES / 2) % TILES], HEDDLE_READ}),
               .worker = i % 9 ? NULL : heddle_worker_at(runtime, HEDDLE_GPU, 0));
    check(heddle_submit(&(heddle_task_desc){.kernel = kernel, HEDDLE_ARGS({whole, HEDDLE_READ})}, &last));
    for (int i = 0; i < TILES; i++)
        SUBMIT(.kernel = kernel, HEDDLE_ARGS({sum, HEDDLE_REDUCE}), .after = &last, .after_count = 1);
    check(heddle_task_wait(last));
    heddle_task_release(last);
    check(heddle_data_evict(tiles[1], 0));
    check(heddle_data_discard(tiles[2]));
    check(heddle_data_acquire(sum, HEDDLE_READ));
    check(heddle_data_release(sum));
    check(heddle_data_unregister(whole));
}

int main(int argc, char **argv)
{
    heddle_runtime *runtime;
    heddle_kernel *kernel;
    check(heddle_simulate_start(&(heddle_config){.pending_window = argc > 1 ? strtoul(argv[1], NULL, 10) : 0}, NULL,
                                &runtime));
    check(
        heddle_kernel_create(runtime, &(heddle_kernel_desc){.name = "work", .cpu = never_runs, .cost = cost}, &kernel));
    heddle_data *sum = register_vector(runtime, (void *)1, 8, 1);
    check(heddle_data_set_reduction(sum, kernel, kernel));
    double seconds = 0;
    for (int phase = 0; phase < 2; phase++) {
        double start = heddle_now(runtime);
        run_phase(runtime, kernel, sum);
        seconds = heddle_now(runtime) - start;
        check(heddle_simulate_idle(runtime, PAUSE_SECONDS));
    }
    check(heddle_stop(runtime));
    printf("%.9f\n", seconds);
    return 0;
}
