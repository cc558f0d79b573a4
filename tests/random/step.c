/* The CPU and CUDA functions of a script's tasks. */
#include "tests/random/step.h"

#include "tests/support/kernels.h"
#include "tests/support/rig.h"

#include <sched.h>
#include <string.h>

struct step_counts step_counts;

/* What is read on the host goes into the salt, since a card cannot see it. */
static struct step step_of(const struct action *action, const struct words *args, uint32_t *scratch)
{
    const struct task *task = &action->task;
    struct step step = {.salt = action->salt, .count = task->arg_count};
    step.scratch.base = scratch;
    step.scratch.rows = task->scratch / sizeof *scratch;
    step.scratch.columns = 1;
    for (size_t a = 0; a < task->arg_count; a++) {
        step.modes[a] = task->modes[a];
        step.args[a] = args[a];
        if (task->modes[a] == HEDDLE_READ_ON_HOST)
            step.salt += words_digest(args[a], a, ONLY_LANE);
    }
    return step;
}

void step_run(const struct action *action, const struct words *args, uint32_t *scratch, bool pauses)
{
    const struct step step = step_of(action, args, scratch);
    uint64_t digest = step_open(&step, ONLY_LANE), random = mix(action->salt);
    if (pauses && random % 32 == 0)
        sleep_microseconds((long)(random >> 57));
    else if (pauses && random % 32 == 1)
        sched_yield();
    step_close(&step, digest + step_digest(&step, ONLY_LANE), ONLY_LANE);
}

static const heddle_view *view_of(const heddle_job *job, size_t arg)
{
    size_t bundled = ((const struct step_params *)heddle_params(job))->action->task.bundled;
    return arg < bundled ? heddle_arg_member(job, 0, arg) : heddle_arg(job, bundled ? arg - bundled + 1 : arg);
}

/* After the work has been given the views as they were. */
static int set_length(heddle_job *job, const struct step_params *params)
{
    const struct task *task = &params->action->task;
    if (task->kernel != SIZING)
        return 0;
    const heddle_view *view = view_of(job, task->sized);
    size_t length = params->sized->planes > 1 ? view->planes : params->sized->columns > 1 ? view->columns : view->rows;
    return heddle_job_set_length(job, view, length * task->length_share / 100);
}

/* Fills `args`, and returns 0 if the job is as its task asked. */
static int inspect(const heddle_job *job, struct words *args)
{
    const struct step_params *params = heddle_params(job);
    for (size_t a = 0; a < params->action->task.arg_count; a++)
        args[a] = words_of(view_of(job, a));
    heddle_device device = heddle_job_gpu(job) == HEDDLE_HOST ? HEDDLE_CPU : HEDDLE_GPU;
    step_counts.anywhere++;
    step_counts.on_gpus += device == HEDDLE_GPU;
    if ((params->device && params->device != device) || (params->worker && params->worker != heddle_job_worker(job)))
        return WRONG_WORKER;
    uintptr_t scratch = (uintptr_t)heddle_scratch(job);
    return scratch % 256 != 0 || !scratch != !params->action->task.scratch ? WRONG_SCRATCH : 0;
}

static void *finish_deferred(void *argument)
{
    struct deferral *deferral = argument;
    uint32_t scratch[MAX_SCRATCH / sizeof(uint32_t)];
    int code = deferral->action->task.code;
    step_run(deferral->action, deferral->args, scratch, true);
    deferral->ended = code ? heddle_hold_fail(deferral->hold, code, "as asked") : heddle_hold_release(deferral->hold);
    return NULL;
}

static bool can_defer(const heddle_job *job, const struct task *task)
{
    for (size_t a = 0; a < task->arg_count; a++)
        if (task->modes[a] == HEDDLE_REDUCE)
            return false;
    return heddle_job_gpu(job) == HEDDLE_HOST;
}

static int defer(heddle_job *job, const struct step_params *params, const struct words *args)
{
    struct deferral *deferral = params->deferral;
    deferral->has_begun = true;
    if (heddle_job_defer(job, &deferral->hold) != HEDDLE_OK)
        return NOT_DEFERRED;
    step_counts.deferred++;
    if (params->action->task.code % 4 == 1) /* As if it could not start the outside work. */
        return params->action->task.code;
    deferral->action = params->action;
    memcpy(deferral->args, args, sizeof deferral->args);
    if (pthread_create(&deferral->thread, NULL, finish_deferred, deferral) == 0)
        return 0;
    deferral->action = NULL;
    return NOT_DEFERRED;
}

/* Does the task that is number `index` in the job's batch. */
static int run_member(heddle_job *first, size_t index)
{
    heddle_job *job = heddle_batch_job(first, index);
    const struct step_params *params = heddle_params(job);
    const struct action *action = params->action;
    struct words args[STEP_MAX_ARGS] = {0};
    int wrong = inspect(job, args);
    if (wrong)
        return wrong;
    if (params->deferral && can_defer(job, &action->task))
        return defer(job, params, args);
    size_t pointer_count = heddle_batch_size(first) > 1 && !action->task.bundled ? action->task.arg_count : 0;
    if (!heddle_cuda_stream(job)) {
        for (size_t a = 0; a < pointer_count; a++)
            if (heddle_batch_pointers(first, a)[index] != args[a].base)
                return WRONG_POINTER;
        step_run(action, args, heddle_scratch(job), true);
        step_counts.parents += params->kin != NULL;
        if (params->kin)
            return family_found(job, params->kin, action, params->heirlooms);
        return action->task.code ? action->task.code : set_length(job, params);
    }
    struct step step = step_of(action, args, heddle_scratch(job));
    for (size_t a = 0; a < pointer_count; a++)
        step.bases[a] = &heddle_batch_pointers(first, a)[index];
    const struct verdict verdict = verdict_in_scratch(job, action->task.code);
    int error = twin_step(heddle_cuda_stream(job), &step, verdict);
    return verdict_report(job, verdict, error ? error : set_length(job, params));
}

/* Backwards, so that a member that depends on an earlier one shows. */
static int run_all(heddle_job *job)
{
    int code = 0;
    step_counts.batches += heddle_batch_size(job) > 1;
    for (size_t index = heddle_batch_size(job); !code && index-- > 0;)
        code = run_member(job, index);
    return code;
}

static int create_no_state(heddle_stream stream, void *context, void **state)
{
    (void)stream;
    *state = context;
    return 0;
}

/* With a state, a kernel's functions may be called on several threads at once. */
heddle_kernel_desc step_kernel(enum kernel_kind kind)
{
    static const heddle_cuda_state state = {.create = create_no_state};
    return (heddle_kernel_desc){.name = (const char *[]){"step", "holding step", "batched step", "sizing step"}[kind],
                                .cpu = run_all,
                                .cuda = run_all,
                                .cuda_state = kind == BATCHED ? NULL : &state,
                                .holds_successors = kind == HOLDING,
                                .cpu_batch = kind == BATCHED ? run_all : NULL,
                                .cuda_batch = kind == BATCHED ? run_all : NULL,
                                .is_capturable = true,
                                .sets_lengths = kind == SIZING};
}
