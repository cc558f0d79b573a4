/* The task benchmark's graphs on Heddle. */
#include "bench/start_heddle.h"
#include "bench/tasks/harness.h"

#include <stdlib.h>

static heddle_runtime *runtime;
static heddle_kernel *independent, *chain, *stencil;
static heddle_data **data;

static int run_independent(heddle_job *job)
{
    (void)job;
    independent_task();
    return 0;
}

static int run_chain(heddle_job *job)
{
    chain_task(heddle_arg(job, 0)->ptr);
    return 0;
}

static int run_stencil(heddle_job *job)
{
    stencil_task(heddle_arg(job, 0)->ptr, heddle_arg(job, 1)->ptr, heddle_arg(job, 2)->ptr, heddle_arg(job, 3)->ptr);
    return 0;
}

size_t runtime_start(size_t workers, struct cell *cells, size_t count)
{
    runtime = start_heddle(workers);
    independent = create_kernel(runtime, "independent", run_independent, NULL, NULL);
    chain = create_kernel(runtime, "chain", run_chain, NULL, NULL);
    stencil = create_kernel(runtime, "stencil", run_stencil, NULL, NULL);
    data = allocate(count, sizeof(heddle_data *));
    for (size_t i = 0; i < count; i++)
        data[i] = register_vector(runtime, &cells[i], 1, sizeof *cells);
    return workers;
}

void runtime_run(void (*submit)(void))
{
    submit();
    check(heddle_wait_all(runtime));
}

void submit_independent(void)
{
    SUBMIT(.kernel = independent);
}

void submit_chain(size_t cell)
{
    SUBMIT(.kernel = chain, HEDDLE_ARGS({data[cell], HEDDLE_READ_WRITE}));
}

void submit_stencil(struct stencil_point point)
{
    SUBMIT(.kernel = stencil, HEDDLE_ARGS({data[point.left], HEDDLE_READ}, {data[point.middle], HEDDLE_READ},
                                          {data[point.right], HEDDLE_READ}, {data[point.out], HEDDLE_WRITE}));
}

void runtime_stop(void)
{
    check(heddle_stop(runtime));
    free(data);
}
