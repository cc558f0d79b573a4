/* Sends tasks past the policy, where deciding would cost more than it gains. */
#include "trial.h"

#define TINY_SECONDS 8e-6     /* Ordering such tasks costs more than it gains. */
#define SHORT_SECONDS 50e-6   /* The same for a task that only one device fits; on CPUs, plus that for each worker. */
#define THINKING_SECONDS 4e-6 /* Of all the hooks for one task. */

enum { SPELL_STEP = 16, GPU_SPELL = 16 * SPELL_STEP, CLOSE_LOOKS = 32, CPU_SPELL = 1024 };

/* Whether a task that favours the cores would gain less there than the trip costs its batched neighbours. The offers
 * cannot tell, since those have no entries. */
static bool follows_batches(const struct model *model, const heddle_sched_task *task, const struct estimate *estimate)
{
    if (model->gpu_spell == 0 || estimate->fitting < 2 ||
        estimate->run[0] > cpu_seconds(model, estimate) + HANDOFF_SECONDS)
        return false;
    for (size_t i = 0, count = heddle_sched_arg_count(task); i < count; i++) {
        heddle_sched_arg arg = heddle_sched_arg_at(task, i);
        if (arg.mode & HEDDLE_READ && !usage_of(arg)->is_with_batches &&
            heddle_sched_data_copy_time(arg.data, model->devices[0].worker) > 0)
            return false;
    }
    return true;
}

/* A GPU that batches is bound by its worker's thread, and finds its batches in the order of submission. So with one
 * GPU, batched tasks and the few between them get no entry and no rank. */
static bool is_among_batches(struct model *model, const heddle_sched_task *task, const struct estimate *estimate)
{
    if (model->gpu_count != 1 || estimate->setup > 0 || heddle_sched_preferred(task))
        return false;
    bool is_favoured = favours_gpu(model, estimate);
    if (is_favoured ? !estimate->is_batched && model->gpu_spell == 0 : !follows_batches(model, task, estimate))
        return false;
    if (estimate->fitting > 1 && (is_guessed(estimate, 0) || trial_is_wanted(model, task, estimate)))
        return false;
    if (is_favoured && model->device_count > 1)
        for (size_t i = 0, count = heddle_sched_arg_count(task); i < count; i++)
            usage_of(heddle_sched_arg_at(task, i))->is_with_batches = true;
    if (!is_favoured) /* It counts for little, since a reduction ends in one such task for each worker. */
        model->gpu_spell += SPELL_STEP - 1;
    else if (estimate->is_batched)
        model->gpu_spell = GPU_SPELL;
    model->cpu_spell = 0;
    return true;
}

static bool is_free_of_gpus(const struct model *model, const heddle_sched_task *task)
{
    for (size_t i = 0, count = heddle_sched_arg_count(task); i < count; i++) {
        heddle_sched_arg arg = heddle_sched_arg_at(task, i);
        if (usage_of(arg)->pulls[GPU_SIDE] > 0 || usage_of(arg)->gain > 0 ||
            heddle_sched_data_copy_time(arg.data, model->devices[model->gpu_count].worker) > 0)
            return false;
    }
    return !heddle_sched_preferred(task);
}

/* Whether the CPUs do such tasks faster than the policy could think about them. */
static bool is_best_left_to_cpus(struct model *model, const heddle_sched_task *task, const struct estimate *estimate)
{
    double seconds = cpu_seconds(model, estimate);
    if (favours_gpu(model, estimate) || estimate->fitting < 2 || model->gpu_spell > 0 || model->is_calibrating ||
        estimate_pace(model, task, estimate, seconds, false) > THINKING_SECONDS || !is_free_of_gpus(model, task))
        return false;
    model->longest_left = larger(model->cpu_spell++ > 0 ? model->longest_left : 0, seconds);
    return true;
}

/* Once many in a row were, the next ones that are no longer need no estimate. */
bool bypass_at_a_glance(struct model *model, heddle_sched_task *task)
{
    if (model->cpu_spell < CLOSE_LOOKS || !heddle_sched_fits(task, model->devices[model->gpu_count].worker))
        return false;
    double seconds = heddle_sched_run_time(task, model->devices[model->gpu_count].worker);
    if (seconds < 0 || seconds > model->longest_left || !is_free_of_gpus(model, task))
        return false;
    model->cpu_spell = model->cpu_spell < CPU_SPELL ? model->cpu_spell + 1 : 1;
    estimate_deepen(model, task);
    heddle_sched_leave_to_cpus(task);
    return true;
}

/* CPU workers queue for the hooks one at a time, so a task that only they fit must be longer to be worth ordering. So
 * must one that only one GPU fits, which can replay a loop only in the order of submission. */
bool bypass_is_long(const struct model *model, const struct estimate *estimate)
{
    if (estimate->fitting == 0 || is_guessed(estimate, estimate->favourite))
        return true;
    double seconds = estimate->run[estimate->favourite];
    if (favours_gpu(model, estimate))
        return seconds > (estimate->fitting == 1 ? SHORT_SECONDS : TINY_SECONDS);
    return seconds > SHORT_SECONDS + TINY_SECONDS * model->devices[estimate->favourite].workers;
}

/* It takes no lock, so it decides only what needs none: that a task for CPUs alone is tiny, as all others are. */
bool bypass_ignores(void *state, const heddle_sched_task *task)
{
    const struct model *model = state;
    const struct device *cpus = &model->devices[model->device_count - 1];
    for (int d = 0; d < model->gpu_count; d++)
        if (heddle_sched_fits(task, model->devices[d].worker))
            return false;
    double seconds = model->long_count > 0 ? -1 : heddle_sched_run_time(task, cpus->worker);
    return seconds >= 0 && seconds <= SHORT_SECONDS + TINY_SECONDS * cpus->workers;
}

bool bypass_by_estimate(struct model *model, heddle_sched_task *task, const struct estimate *estimate)
{
    model->gpu_spell = model->gpu_spell > SPELL_STEP ? model->gpu_spell - SPELL_STEP : 0;
    bool is_trifle = model->long_count == 0 && !bypass_is_long(model, estimate);
    if (is_among_batches(model, task, estimate))
        *heddle_sched_word(task) = &among_batches;
    else if (is_trifle && estimate->fitting == 1 && !estimate->is_batched)
        heddle_sched_ignore(task);
    else if (is_trifle && is_best_left_to_cpus(model, task, estimate))
        heddle_sched_leave_to_cpus(task);
    else
        return false;
    return true;
}
