/* The task benchmark's graphs on StarPU. */
#include "bench/start_starpu.h"
#include "bench/tasks/harness.h"

#include <stdlib.h>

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

size_t runtime_start(size_t workers, struct cell *cells, size_t count)
{
    start_starpu(workers);
    handles = allocate(count, sizeof(starpu_data_handle_t));
    handle_count = count;
    for (size_t i = 0; i < count; i++)
        starpu_variable_data_register(&handles[i], STARPU_MAIN_RAM, (uintptr_t)&cells[i], sizeof *cells);
    return workers;
}

void runtime_run(void (*submit)(void))
{
    submit();
    check_starpu(starpu_task_wait_for_all());
}

/* Filling in the task is quicker than starpu_task_insert(). */
static void submit_task(struct starpu_codelet *codelet, const size_t *cells, size_t count)
{
    struct starpu_task *task = starpu_task_create();
    task->cl = codelet;
    for (size_t i = 0; i < count; i++)
        task->handles[i] = handles[cells[i]];
    check_starpu(starpu_task_submit(task));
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
