/* The task benchmark's graphs as OpenMP tasks. Here the submitting thread may run tasks too. */
#include "bench/tasks/harness.h"

#include <stdlib.h>

/* GCC's runtime takes time in proportion to the backlog for each stencil task, and does not bound the backlog. With
 * BENCH_TASKWAIT set, the submitting thread waits after this many tasks for each thread. */
enum { BACKLOG = 64 };

static size_t window, unwaited;
static int threads;
static struct cell *all;

size_t runtime_start(size_t workers, struct cell *cells, size_t count)
{
    (void)count;
    threads = (int)workers + 1;
    all = cells;
    window = getenv("BENCH_TASKWAIT") ? BACKLOG * (workers + 1) : SIZE_MAX;
    return workers + 1;
}

void runtime_run(void (*submit)(void))
{
#pragma omp parallel num_threads(threads)
#pragma omp single
    submit();
}

void submit_independent(void)
{
#pragma omp task
    independent_task();
}

void submit_chain(size_t cell)
{
#pragma omp task depend(inout : all[cell])
    chain_task(&all[cell]);
}

void submit_stencil(struct stencil_point point)
{
#pragma omp task depend(in : all[point.left], all[point.middle], all[point.right]) depend(out : all[point.out])
    stencil_task(&all[point.left], &all[point.middle], &all[point.right], &all[point.out]);

    if (++unwaited == window) {
        unwaited = 0;
#pragma omp taskwait
    }
}

void runtime_stop(void)
{
}
