/* Runs roles on a simulated runtime. */
#include "tests/sched/stage.h"

heddle_runtime *runtime;
heddle_kernel *known, *unknown;

static size_t next_address;
static double last_wait;
static int turns;

static struct role *role_of(const heddle_cost_query *query)
{
    static struct role combining = {.cpu = 0.0001 * MS, .gpu = 0.002 * MS}; /* Heddle submits those itself. */
    return query->params ? *(struct role *const *)query->params : &combining;
}

static double predicted(const heddle_cost_query *query)
{
    return describe(query->worker).device == HEDDLE_GPU ? role_of(query)->gpu : role_of(query)->cpu;
}

static double real(const heddle_cost_query *query)
{
    struct role *role = role_of(query);
    role->ran_on = describe(query->worker).gpu;
    role->started = heddle_now(runtime);
    role->turn = ++turns;
    return predicted(query) * (role->slow_gpu && role->slow_gpu == role->ran_on + 1 ? role->slowdown : 1);
}

int never_runs(heddle_job *job)
{
    return job != NULL;
}

heddle_kernel *stage_kernel(heddle_kernel_desc desc, bool is_known)
{
    heddle_kernel *kernel;
    desc.cpu = never_runs;
    desc.cost = is_known ? predicted : NULL;
    OK(heddle_kernel_create(runtime, &desc, &kernel));
    return kernel;
}

void stage_open(const struct stage *stage)
{
    heddle_simulated_link links[2 * STAGE_GPUS];
    heddle_simulation_desc simulation = {.gpus = stage->gpus, .links = links, .duration = real};
    for (int gpu = 0; gpu < STAGE_GPUS && stage->gpus[gpu].memory; gpu++, simulation.gpu_count++) {
        links[simulation.link_count++] =
            (heddle_simulated_link){.from = HEDDLE_HOST, .to = gpu, .latency = 10e-6, .bandwidth = 44e9};
        links[simulation.link_count++] =
            (heddle_simulated_link){.from = gpu, .to = HEDDLE_HOST, .latency = 10e-6, .bandwidth = 44e9};
    }
    OK(heddle_simulate_start(&(heddle_config){.cpus = stage->cpus ? stage->cpus : HEDDLE_NONE,
                                              .gpus = STAGE_GPUS,
                                              .machine = "",
                                              .sched = stage->sched,
                                              .policy = stage->policy},
                             &simulation, &runtime));
    known = stage_kernel((heddle_kernel_desc){.name = "known"}, true);
    unknown = stage_kernel((heddle_kernel_desc){.name = "unknown"}, false);
    next_address = 1;
    last_wait = 0;
    turns = 0;
}

heddle_data *stage_data(size_t bytes)
{
    heddle_data *data;
    OK(heddle_data_register(runtime, &(heddle_view){.ptr = (void *)next_address, .rows = bytes, .element_size = 1},
                            &data));
    next_address += bytes;
    return data;
}

void stage_submit(struct role *role, heddle_task_desc desc)
{
    desc.params = (const void *)&role;
    desc.params_size = sizeof(struct role *);
    OK(heddle_submit(&desc, NULL));
}

double stage_wait(void)
{
    OK(heddle_wait_all(runtime));
    double before = last_wait;
    last_wait = heddle_now(runtime);
    return last_wait - before;
}

double stage_close(void)
{
    double seconds = stage_wait();
    OK(heddle_stop(runtime));
    return seconds;
}

uint64_t tasks_on(heddle_device device)
{
    uint64_t tasks = 0;
    for (int i = 0; i < heddle_worker_count(runtime, device); i++)
        tasks += describe(heddle_worker_at(runtime, device, i)).tasks;
    return tasks;
}

void check_below(double value, double bound, const char *text, const char *file, int line)
{
    if (value < bound)
        return;
    print_error("%s is %g, not below %g\n", text, value, bound);
    _fail(file, line);
}
