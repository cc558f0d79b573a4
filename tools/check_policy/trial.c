/* One trial of a policy: a random program, whose tasks are also run in order as they are submitted. */
#include "tools/check_policy/trial.h"

#include <heddle/simulate.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { TASKS = 600, BUFFERS = 24, WORDS = 512, KERNELS = 5, TASKS_PER_WAIT = 150 };

/* Argument 0 gets a value made from the other two; unless it is only written, that is added to it. */
struct task {
    uint64_t salt;
    heddle_mode mode;
    bool fails;
    heddle_status expected, status;
    _Atomic int callbacks;
};

struct program {
    const struct trial *trial;
    bool is_simulated;
    struct verdict *verdict;
    heddle_runtime *runtime;
    unsigned short seed[3];
    heddle_kernel *kernels[KERNELS];
    heddle_data *data[BUFFERS];
    uint64_t memory[BUFFERS][WORDS], in_order[BUFFERS][WORDS];
    bool is_invalid[BUFFERS];
    struct task tasks[TASKS];
    size_t task_count;
};

/* Only the first fault is told, since the others follow from it. */
static __attribute__((format(printf, 2, 3))) void blame(struct program *program, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*program->verdict->reason)
        vsnprintf(program->verdict->reason, sizeof program->verdict->reason, format, arguments);
    va_end(arguments);
}

/* Whether the call succeeded. Otherwise it is a fault, unless the trial is meant to bring it about. */
static bool did(struct program *program, heddle_status status)
{
    bool is_planned = (status == HEDDLE_TASK_FAILED || status == HEDDLE_CANCELLED || status == HEDDLE_DEVICE_LOST ||
                       status == HEDDLE_NO_WORKER) &&
                      program->trial->features & (FAILS | LOSES_GPU);
    if (status && !is_planned)
        blame(program, "%s", heddle_error());
    return status == HEDDLE_OK;
}

static int draw(struct program *program, int count)
{
    return (int)(nrand48(program->seed) % count);
}

/* ---- Kernels ---- */

static void compute(const struct task *task, uint64_t *target, const uint64_t *a, const uint64_t *b)
{
    uint64_t kept = task->mode == HEDDLE_READ_WRITE ? 3 : task->mode != HEDDLE_WRITE;
    for (size_t i = 0; i < WORDS; i++)
        target[i] = kept * target[i] + (a[i] ^ task->salt) * 0x9e3779b97f4a7c15 + (b[i] >> 7);
}

static int run_task(heddle_job *job)
{
    const struct task *task = *(const struct task *const *)heddle_params(job);
    compute(task, heddle_arg(job, 0)->ptr, heddle_arg(job, 1)->ptr, heddle_arg(job, 2)->ptr);
    return task->fails;
}

static int clear(heddle_job *job)
{
    memset(heddle_arg(job, 0)->ptr, 0, sizeof(uint64_t[WORDS]));
    return 0;
}

static int add(heddle_job *job)
{
    for (size_t i = 0; i < WORDS; i++)
        ((uint64_t *)heddle_arg(job, 0)->ptr)[i] += ((const uint64_t *)heddle_arg(job, 1)->ptr)[i];
    return 0;
}

static double cost(const heddle_cost_query *query)
{
    heddle_worker_info worker;
    heddle_worker_describe(query->worker, &worker);
    return 1e-3 / worker.speed;
}

static void call_back(heddle_status status, void *argument)
{
    struct task *task = argument;
    task->status = status;
    task->callbacks++;
}

static heddle_kernel *create_kernel(struct program *program, heddle_kernel_desc desc)
{
    heddle_kernel *kernel = NULL;
    desc.cost = program->trial->features & KNOWS_COSTS ? cost : NULL;
    did(program, heddle_kernel_create(program->runtime, &desc, &kernel));
    return kernel;
}

static void prepare(struct program *program)
{
    static const heddle_kernel_desc kernels[KERNELS] = {
        {.name = "anywhere", .cpu = run_task},
        {.name = "CPU only", .cpu = run_task, .needs.device = HEDDLE_CPU},
        {.name = "GPU only", .cpu = run_task, .needs.device = HEDDLE_GPU},
        {.name = "needs SM 9.0", .cpu = run_task, .needs = {.device = HEDDLE_GPU, .sm = 90}},
        {.name = "needs 4 MiB", .cpu = run_task, .needs.memory = 4 << 20}};
    for (int i = 0; i < KERNELS; i++)
        program->kernels[i] = create_kernel(program, kernels[i]);
    heddle_kernel *identity = create_kernel(program, (heddle_kernel_desc){.name = "clear", .cpu = clear});
    heddle_kernel *combine = create_kernel(program, (heddle_kernel_desc){.name = "add", .cpu = add});
    for (int i = 0; i < BUFFERS; i++) {
        heddle_view view = {.ptr = program->memory[i], .rows = WORDS, .element_size = sizeof(uint64_t)};
        for (int word = 0; word < WORDS; word++)
            program->memory[i][word] = program->in_order[i][word] = (uint64_t)nrand48(program->seed);
        did(program, heddle_data_register(program->runtime, &view, &program->data[i]));
        did(program, heddle_data_set_reduction(program->data[i], identity, combine));
    }
}

/* ---- The program ---- */

static void choose_workers(struct program *program, heddle_task_desc *desc)
{
    unsigned features = program->trial->features;
    desc->kernel = program->kernels[features & NEEDS ? draw(program, KERNELS) : 0];
    desc->priority = features & PINS ? draw(program, 5) - 2 : 0;
    if (features & PINS && draw(program, 3) == 0)
        desc->worker = heddle_worker_at(program->runtime, HEDDLE_ANY,
                                        draw(program, heddle_worker_count(program->runtime, HEDDLE_ANY)));
}

/* Returns the task's handle, or NULL. Sources of failure are rare, and half the inputs are never written, so that most
 * tasks still run. */
static heddle_task *submit(struct program *program)
{
    static const heddle_mode modes[] = {HEDDLE_WRITE, HEDDLE_READ_WRITE, HEDDLE_COMMUTE, HEDDLE_REDUCE};
    enum { WRITTEN = BUFFERS / 2 };
    unsigned features = program->trial->features;
    int target = draw(program, WRITTEN), a = (target + 1 + draw(program, BUFFERS - 1)) % BUFFERS;
    int b = WRITTEN + draw(program, BUFFERS - WRITTEN);
    struct task *task = &program->tasks[program->task_count];
    task->salt = program->task_count;
    task->mode = modes[draw(program, features & COMMUTES ? 4 : 2)];
    task->fails = features & FAILS && draw(program, 40) == 0 && !program->is_simulated;
    heddle_task_desc desc = {HEDDLE_ARGS({program->data[target], task->mode}, {program->data[a], HEDDLE_READ},
                                         {program->data[b], HEDDLE_READ}),
                             .params = &task, .params_size = sizeof(struct task *), .callback = call_back,
                             .callback_argument = task};
    choose_workers(program, &desc);
    heddle_task *handle;
    if (!did(program, heddle_submit(&desc, &handle)))
        return NULL;

    bool is_cancelled = features & FAILS && draw(program, 40) == 0 && heddle_task_cancel(handle) == HEDDLE_OK;
    is_cancelled |= program->is_invalid[a] || (task->mode != HEDDLE_WRITE && program->is_invalid[target]);
    task->expected = is_cancelled ? HEDDLE_CANCELLED : task->fails ? HEDDLE_TASK_FAILED : HEDDLE_OK;
    program->is_invalid[target] = task->expected != HEDDLE_OK;
    compute(task, program->in_order[target], program->in_order[a], program->in_order[b]);
    program->task_count++;
    return handle;
}

static void check_buffer(struct program *program, int index)
{
    if (!did(program, heddle_data_acquire(program->data[index], HEDDLE_READ)))
        return;
    if (!program->is_simulated &&
        memcmp(program->memory[index], program->in_order[index], sizeof *program->memory) != 0)
        blame(program, "buffer %d differs from the result of running the tasks in order", index);
    did(program, heddle_data_release(program->data[index]));
}

static void check_tasks(struct program *program)
{
    for (size_t i = 0; i < program->task_count; i++) {
        const struct task *task = &program->tasks[i];
        if (task->callbacks != 1)
            blame(program, "task %zu ended %d times", i, task->callbacks);
        else if (task->status != task->expected && !(program->trial->features & LOSES_GPU))
            blame(program, "task %zu ended as %s, and in order would have as %s", i, heddle_status_name(task->status),
                  heddle_status_name(task->expected));
    }
}

static void play(struct program *program)
{
    prepare(program);
    for (int i = 1; i <= TASKS; i++) {
        heddle_task *task = submit(program);
        if (task && i % TASKS_PER_WAIT == TASKS_PER_WAIT / 2)
            did(program, heddle_task_wait(task));
        if (i % TASKS_PER_WAIT == 0 && i < TASKS)
            check_buffer(program, draw(program, BUFFERS / 2));
        heddle_task_release(task);
    }
    did(program, heddle_wait_all(program->runtime));
    for (int i = 0; i < BUFFERS; i++)
        check_buffer(program, i);
    /* A wait reports only the first failure, which may be a planned one. */
    const char *warning;
    for (size_t i = 0; (warning = heddle_warning(program->runtime, i)); i++)
        if (strncmp(warning, "policy ", strlen("policy ")) == 0)
            blame(program, "%s", warning);
    did(program, heddle_stop(program->runtime));
    check_tasks(program);
}

void trial_run(const struct trial *trial, const heddle_config *config, bool is_simulated, struct verdict *verdict)
{
    static struct program program; /* Each trial has a process of its own. */
    program.trial = trial;
    program.is_simulated = is_simulated;
    program.verdict = verdict;
    heddle_status status =
        is_simulated ? heddle_simulate_start(config, &(heddle_simulation_desc){.duration = cost}, &program.runtime)
                     : heddle_start(config, &program.runtime);
    if (status)
        blame(&program, "%s", heddle_error());
    else
        play(&program);
    verdict->outcome = status == HEDDLE_INVALID ? UNUSABLE : *verdict->reason ? FAILED : PASSED;
}
