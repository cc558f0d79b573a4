/* The CPU and CUDA functions of a script's tasks. */
#include "tests/random/step.h"

#include "tests/support/kernels.h"
#include "tests/support/rig.h"

#include <sched.h>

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

/* Fills `args`, and returns 0 if the job is as its task asked. */
static int inspect(const heddle_job *job, struct words *args)
{
    const struct step_params *params = heddle_params(job);
    for (size_t a = 0; a < params->action->task.arg_count; a++)
        args[a] = words_of(heddle_arg(job, a));
    heddle_device device = heddle_job_gpu(job) == HEDDLE_HOST ? HEDDLE_CPU : HEDDLE_GPU;
    if ((params->device && params->device != device) || (params->worker && params->worker != heddle_job_worker(job)))
        return WRONG_WORKER;
    uintptr_t scratch = (uintptr_t)heddle_scratch(job);
    return scratch % 256 != 0 || !scratch != !params->action->task.scratch ? WRONG_SCRATCH : 0;
}

static int step_on_cpu(heddle_job *job)
{
    const struct action *action = ((const struct step_params *)heddle_params(job))->action;
    struct words args[STEP_MAX_ARGS] = {0};
    int wrong = inspect(job, args);
    if (wrong)
        return wrong;
    step_run(action, args, heddle_scratch(job), true);
    return action->task.code;
}

static int step_on_card(heddle_job *job)
{
    const struct action *action = ((const struct step_params *)heddle_params(job))->action;
    struct words args[STEP_MAX_ARGS] = {0};
    int wrong = inspect(job, args);
    if (wrong)
        return wrong;
    const struct step step = step_of(action, args, heddle_scratch(job));
    const struct verdict verdict = verdict_in_scratch(job, action->task.code);
    return verdict_report(job, verdict, twin_step(heddle_cuda_stream(job), &step, verdict));
}

heddle_kernel_desc step_kernel(bool holds_successors)
{
    return (heddle_kernel_desc){.name = holds_successors ? "holding step" : "step",
                                .cpu = step_on_cpu,
                                .cuda = step_on_card,
                                .holds_successors = holds_successors};
}
