/* Starts and ends a test's graph. */
#include "tests/mpi/ranks.h"

int rank, ranks, last_rank;
bool has_thread;
heddle_runtime *runtime;
heddle_mpi *mpi;
heddle_kernel *add, *failing, *gated;

static heddle_hold *_Atomic gate;

static int add_up(heddle_job *job)
{
    size_t last = heddle_arg_count(job) - 1;
    uint64_t *sum = heddle_arg(job, last)->ptr;
    for (size_t i = 0; i < last; i++)
        *sum += *(uint64_t *)heddle_arg(job, i)->ptr;
    ++*sum;
    return 0;
}

static int give_up(heddle_job *job)
{
    (void)job;
    return 7;
}

static int add_and_stay(heddle_job *job)
{
    heddle_hold *hold = NULL;
    int code = add_up(job) || heddle_job_defer(job, &hold);
    gate = hold;
    return code;
}

void open_gate(void)
{
    EVENTUALLY(gate != NULL);
    OK(heddle_hold_release(atomic_exchange(&gate, NULL)));
}

heddle_kernel *make_kernel(heddle_kernel_desc desc)
{
    heddle_kernel *kernel = NULL;
    OK(heddle_kernel_create(runtime, &desc, &kernel));
    return kernel;
}

void begin(heddle_config wishes, size_t copy_budget)
{
    watchdog_arm("a test across ranks", 100);
    wishes.binding = HEDDLE_BIND_NONE;
    heddle_config config = rig_config(wishes);
    runtime = start_on_rig(&config);
    OK(heddle_mpi_start(runtime, MPI_COMM_WORLD, &(heddle_mpi_config){.copy_budget = copy_budget}, &mpi));
    add = make_kernel((heddle_kernel_desc){.name = "add", .cpu = add_up});
    failing = make_kernel((heddle_kernel_desc){.name = "failing", .cpu = give_up});
    gated = make_kernel((heddle_kernel_desc){.name = "gated", .cpu = add_and_stay, .needs.device = HEDDLE_CPU});
}

void end(heddle_status expected)
{
    EXPECT(expected, heddle_mpi_stop(mpi));
    heddle_counters counters;
    OK(heddle_counters_read(runtime, &counters));
    assert_int_equal(counters.buffers, 0);
    OK(stop_watched(runtime));
}

// NOLINTNEXTLINE(readability-non-const-parameter): tasks write them.
heddle_data *share(int owner, uint64_t *numbers, size_t count)
{
    heddle_data *data = NULL;
    OK(heddle_mpi_register(mpi, owner, &(heddle_view){.ptr = numbers, .rows = count, .element_size = 8}, &data));
    return data;
}

uint64_t read_on_all(heddle_data *number)
{
    uint64_t value = 0;
    OK(heddle_mpi_read(mpi, number, HEDDLE_MPI_ALL, &value, 0));
    return value;
}

heddle_mpi_counters counters_now(void)
{
    heddle_mpi_counters counters = {0};
    OK(heddle_mpi_counters_read(mpi, &counters));
    return counters;
}
