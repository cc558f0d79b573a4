/* The task benchmark's graphs on StarPU. bench/run sets its scheduler and the rest of its tuning. */
#include "bench/figures.h"
#include "bench/tasks/harness.h"
#include "examples/common/program.h"

#include <err.h>
#include <starpu.h>
#include <stdlib.h>
#include <string.h>

static starpu_data_handle_t *handles;
static size_t handle_count;

static struct cell *cell_of(void *buffer)
{
    return (struct cell *)STARPU_VARIABLE_GET_PTR(buffer);
}

static void run_independent(void *buffers[], void *argument)
{
    (void)buffers, (void)argument;
    independent_task();
}

static void run_chain(void *buffers[], void *argument)
{
    (void)argument;
    chain_task(cell_of(buffers[0]));
}

static void run_stencil(void *buffers[], void *argument)
{
    (void)argument;
    stencil_task(cell_of(buffers[0]), cell_of(buffers[1]), cell_of(buffers[2]), cell_of(buffers[3]));
}

static struct starpu_codelet independent = {.cpu_funcs = {run_independent}};
static struct starpu_codelet chain = {.cpu_funcs = {run_chain}, .nbuffers = 1, .modes = {STARPU_RW}};
static struct starpu_codelet stencil = {
    .cpu_funcs = {run_stencil}, .nbuffers = 4, .modes = {STARPU_R, STARPU_R, STARPU_R, STARPU_W}};

static void require(int result)
{
    if (result != 0)
        fail("StarPU: %s", strerror(-result));
}

void runtime_start(size_t workers, struct cell *cells, size_t count)
{
    if (workers > STARPU_MAXCPUS)
        errx(SKIPPED, "this StarPU was built for at most %d workers; compare with --workers %d", STARPU_MAXCPUS,
             STARPU_MAXCPUS);
    struct starpu_conf conf;
    require(starpu_conf_init(&conf));
    conf.ncpus = (int)workers;
    conf.ncuda = conf.nopencl = 0;
    require(starpu_init(&conf));
    if (starpu_cpu_worker_get_count() != workers)
        fail("StarPU started %u workers, not %zu; pass --workers", starpu_cpu_worker_get_count(), workers);
    handles = allocate(count, sizeof(starpu_data_handle_t));
    handle_count = count;
    for (size_t i = 0; i < count; i++)
        starpu_variable_data_register(&handles[i], STARPU_MAIN_RAM, (uintptr_t)&cells[i], sizeof *cells);
}

void runtime_run(void (*submit)(void))
{
    submit();
    require(starpu_task_wait_for_all());
}

/* Filling in the task is quicker than starpu_task_insert(). */
static void submit_task(struct starpu_codelet *codelet, const size_t *cells, size_t count)
{
    struct starpu_task *task = starpu_task_create();
    task->cl = codelet;
    for (size_t i = 0; i < count; i++)
        task->handles[i] = handles[cells[i]];
    require(starpu_task_submit(task));
}

void submit_independent(void)
{
    submit_task(&independent, NULL, 0);
}

void submit_chain(size_t cell)
{
    submit_task(&chain, &cell, 1);
}

void submit_stencil(struct stencil_point point)
{
    submit_task(&stencil, (size_t[]){point.left, point.middle, point.right, point.out}, 4);
}

void runtime_stop(void)
{
    for (size_t i = 0; i < handle_count; i++)
        starpu_data_unregister(handles[i]);
    starpu_shutdown();
    free(handles);
}
