/* The kernel chain on StarPU, with asynchronous kernels. */
#include "bench/chain/harness.h"
#include "bench/start_starpu.h"

static starpu_data_handle_t counter;
static size_t *host_counter;

static void increment_cuda(void *buffers[], void *argument)
{
    (void)argument;
    REQUIRE(launch_increment(starpu_cuda_get_local_stream(), (void *)STARPU_VARIABLE_GET_PTR(buffers[0])));
}

static struct starpu_codelet increment = {
    .cuda_funcs = {increment_cuda}, .cuda_flags = {STARPU_CUDA_ASYNC}, .nbuffers = 1, .modes = {STARPU_RW}};

static void submitted(void)
{
    for (size_t i = 0; i < chain_length; i++) {
        struct starpu_task *task = starpu_task_create();
        task->cl = &increment;
        task->handles[0] = counter;
        check_starpu(starpu_task_submit(task));
    }
    check_starpu(starpu_task_wait_for_all());
}

static size_t read_counter(void)
{
    check_starpu(starpu_data_acquire(counter, STARPU_R));
    size_t count = *host_counter;
    starpu_data_release(counter);
    return count;
}

void entrant_run(void)
{
    start_starpu(0);
    check_starpu(starpu_malloc((void **)&host_counter, sizeof *host_counter));
    *host_counter = 0;
    starpu_variable_data_register(&counter, STARPU_MAIN_RAM, (uintptr_t)host_counter, sizeof *host_counter);
    time_chain("", submitted, read_counter);
    starpu_data_unregister(counter);
    starpu_free_noflag(host_counter, sizeof *host_counter);
    starpu_shutdown();
}
