/* The hooks of `model`: which tasks it keeps track of, and when it thinks again. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#define TINY_SECONDS 8e-6     /* Ordering such tasks costs more than it gains. */
#define SHORT_SECONDS 50e-6   /* The same for a task that only CPUs fit, with the former for each worker. */
#define THINKING_SECONDS 4e-6 /* Of all the hooks for one task. */
#define FIRST_ALLOWANCE 20e-6

enum { RETIRED_PER_CHECK = 16, GPU_SPELL = 16, FIRST_WIDTH = 8, CLOSE_LOOKS = 32, CPU_SPELL = 1024 };

/* Once data no longer fits, the order of submission is kept: programs choose it for reuse, and eviction plans by it. */
static bool has_become_crowded(struct model *model)
{
    uint64_t evictions = 0;
    for (int d = 0; d < model->gpu_count; d++) {
        heddle_worker_info info;
        heddle_worker_describe(model->devices[d].worker, &info);
        evictions += info.evictions;
    }
    if (evictions == model->evictions)
        return false;
    bool was_crowded = model->retired < model->crowded_until;
    model->evictions = evictions;
    model->crowded_until = model->retired + HORIZON;
    return !was_crowded;
}

/* The first tasks to correct a guess each remake the plan, as a trial does, and later ones ever more rarely. */
static bool has_corrected_a_guess(struct model *model, const struct entry *entry)
{
    if (!entry->is_blind || heddle_sched_run_time(entry->task, model->devices[entry->device].worker) < 0)
        return false;
    model->corrected_guesses++;
    return entry->is_trial || (model->corrected_guesses & (model->corrected_guesses - 1)) == 0;
}

/* ---- Hooks ---- */

static int start(heddle_runtime *runtime, void **state)
{
    int cpus = heddle_worker_count(runtime, HEDDLE_CPU), gpus = heddle_worker_count(runtime, HEDDLE_GPU);
    int count = gpus + (cpus > 0);
    struct model *model = malloc(sizeof *model + (size_t)count * sizeof *model->devices);
    if (!model)
        return HEDDLE_NO_MEMORY;
    memset(model, 0, offsetof(struct model, plan));
    model->runtime = runtime;
    model->is_calibrating = heddle_sched_is_calibrating(runtime);
    model->gpu_count = gpus;
    model->device_count = count;
    model->allowance = FIRST_ALLOWANCE;
    model->recent_tasks = FIRST_WIDTH;
    model->recent_depth = 1;
    heddle_link_info link;
    if (gpus > 0 && heddle_link_describe(runtime, HEDDLE_HOST, 0, &link) == HEDDLE_OK) {
        model->link_latency = link.latency;
        model->link_pace = 1 / link.bandwidth;
    }
    plan_init(&model->plan);
    for (int d = 0; d < count; d++) {
        heddle_worker *gpu = heddle_worker_at(runtime, HEDDLE_GPU, d);
        heddle_worker *worker = gpu ? gpu : heddle_worker_at(runtime, HEDDLE_CPU, 0);
        heddle_worker_info info;
        heddle_worker_describe(worker, &info);
        model->devices[d] = (struct device){.worker = worker,
                                            .gpu = info.gpu,
                                            .workers = gpu ? 1 : cpus,
                                            .speed = info.speed,
                                            .backlog.lanes = gpu ? 1 : cpus};
    }
    *state = model;
    return 0;
}

/* Whether a task that favours the cores would gain less there than the trip costs its batched neighbours. The offers
 * cannot tell, since those have no entries. */
static bool follows_batches(const struct model *model, const heddle_sched_task *task, const struct estimate *estimate)
{
    if (model->gpu_spell == 0 || estimate->fitting < 2 ||
        estimate->run[0] > cpu_seconds(model, estimate) + HANDOFF_SECONDS)
        return false;
    for (size_t i = 0, count = heddle_sched_arg_count(task); i < count; i++)
        if (usage_of(heddle_sched_arg_at(task, i))->is_with_batches)
            return true;
    return false;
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
    for (size_t i = 0, count = is_favoured && model->device_count > 1 ? heddle_sched_arg_count(task) : 0; i < count;
         i++)
        usage_of(heddle_sched_arg_at(task, i))->is_with_batches = true;
    model->gpu_spell = is_favoured && estimate->is_batched ? GPU_SPELL : model->gpu_spell;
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
static bool is_like_those_left(struct model *model, const heddle_sched_task *task)
{
    if (model->cpu_spell < CLOSE_LOOKS || !heddle_sched_fits(task, model->devices[model->gpu_count].worker))
        return false;
    double seconds = heddle_sched_run_time(task, model->devices[model->gpu_count].worker);
    if (seconds < 0 || seconds > model->longest_left || !is_free_of_gpus(model, task))
        return false;
    model->cpu_spell = model->cpu_spell < CPU_SPELL ? model->cpu_spell + 1 : 1;
    return true;
}

/* CPU workers queue for the hooks one at a time, so a task that only they fit must be longer to be worth ordering. So
 * must one that only one GPU fits, which can replay a loop only in the order of submission. */
static bool is_long(const struct model *model, const struct estimate *estimate)
{
    if (estimate->fitting == 0 || is_guessed(estimate, estimate->favourite))
        return true;
    double seconds = estimate->run[estimate->favourite];
    if (favours_gpu(model, estimate))
        return seconds > (estimate->fitting == 1 ? SHORT_SECONDS : TINY_SECONDS);
    return seconds > SHORT_SECONDS + TINY_SECONDS * model->devices[estimate->favourite].workers;
}

/* It takes no lock, so it decides only what needs none: that a task for CPUs alone is tiny, as all others are. */
static bool ignores(void *state, const heddle_sched_task *task)
{
    const struct model *model = state;
    const struct device *cpus = &model->devices[model->device_count - 1];
    for (int d = 0; d < model->gpu_count; d++)
        if (heddle_sched_fits(task, model->devices[d].worker))
            return false;
    double seconds = model->long_count > 0 ? -1 : heddle_sched_run_time(task, cpus->worker);
    return seconds >= 0 && seconds <= SHORT_SECONDS + TINY_SECONDS * cpus->workers;
}

/* Returns whether the task needs no entry. */
static bool sends_past(struct model *model, heddle_sched_task *task, const struct estimate *estimate)
{
    model->gpu_spell -= model->gpu_spell > 0;
    bool is_trifle = model->long_count == 0 && !is_long(model, estimate);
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

static void submitted(void *state, heddle_sched_task *task)
{
    struct model *model = state;
    if (is_like_those_left(model, task)) {
        estimate_deepen(model, task);
        heddle_sched_leave_to_cpus(task);
        return;
    }
    struct estimate estimate;
    estimate_task(model, task, &estimate);
    if (estimate.fitting > 1)
        estimate_deepen(model, task);
    if (estimate.guessed)
        model->kinds[kind_of(task)].count++;
    if (sends_past(model, task, &estimate))
        return;
    if (model->long_count > 0 && plan_is_due(&model->plan, false))
        place_anew(model, false);
    if (estimate.setup > 0 && model->setup_wanted_at == 0) {
        model->setup_wanted_at = heddle_now(model->runtime);
        model->has_waited = false;
    }
    struct entry *entry = plan_add(&model->plan, task);
    if (!entry)
        return;
    entry->kind = kind_of(task);
    entry->is_long = is_long(model, &estimate);
    model->cpu_spell = entry->is_long ? 0 : model->cpu_spell;
    model->long_count += entry->is_long;
    estimate_record(model, entry, &estimate);
    plan_count_newest(&model->plan);
}

static void placeable(void *state, heddle_sched_task *task)
{
    struct model *model = state;
    struct entry *entry = entry_of(task);
    if (!entry) {
        place_untracked(model, task);
        return;
    }
    place_unbook(model, entry);
    if (place_on_chain(model, entry))
        return;
    model->now = heddle_now(model->runtime);
    place(model, entry);
}

static void started(void *state, heddle_sched_task *task, heddle_worker *worker)
{
    (void)worker;
    struct model *model = state;
    struct entry *entry = entry_of(task);
    if (!entry)
        return;
    if (entry->is_long || model->devices[entry->device].backlog.committed_count == 0)
        model->now = heddle_now(model->runtime);
    backlog_start(&model->devices[entry->device].backlog, entry, model->now);
    plan_start(&model->plan, entry, model->now);
}

static void retired(void *state, heddle_sched_task *task)
{
    struct model *model = state;
    struct entry *entry = entry_of(task);
    if (!entry)
        return;
    bool is_check_due = ++model->retired % RETIRED_PER_CHECK == 0, was_blind = entry->is_blind;
    if (entry->is_long || is_check_due || was_blind)
        model->now = heddle_now(model->runtime);
    bool is_outdated = has_corrected_a_guess(model, entry);
    if (is_check_due)
        is_outdated |= has_become_crowded(model);
    if (entry->booking == COMMITTED) {
        model->devices[entry->device].backlog.busy_since = model->now;
        trial_settle(model, entry);
    }
    model->kinds[entry->kind].answers += was_blind;
    model->long_count -= entry->is_long;
    place_unbook(model, entry);
    estimate_forget(model, entry);
    plan_remove(&model->plan, entry);
    if ((model->long_count > 0 || is_outdated) && plan_is_due(&model->plan, is_outdated))
        place_anew(model, is_outdated);
    if (was_blind)
        place_held(model);
    place_feed_the_hungry(model);
}

static void waiting(void *state)
{
    struct model *model = state;
    const struct entry *newest = model->plan.newest;
    model->has_waited = true;
    model->floor = model->depth;
    if (model->long_count > 0 && plan_is_due(&model->plan, newest && newest->level == LEVELS - 1))
        place_anew(model, false);
    model->now = heddle_now(model->runtime);
    place_held(model);
    place_feed_the_hungry(model);
}

/* A task with a guessed time may take far longer, and then no other event would wake the idle devices. */
static void timer(void *state)
{
    struct model *model = state;
    model->now = heddle_now(model->runtime);
    place_held(model);
    if (place_feed_the_hungry(model))
        heddle_sched_set_timer(model->runtime,
                               model->now + (model->timer_pause = 2 * larger(model->timer_pause, UNKNOWN_SECONDS)));
}

const heddle_policy model_policy = {.abi = HEDDLE_POLICY_ABI,
                                    .flags = HEDDLE_POLICY_SEES_ALL | HEDDLE_POLICY_USES_MODELS |
                                             HEDDLE_POLICY_KNOWS_PARENTS,
                                    .name = "model",
                                    .start = start,
                                    .stop = free,
                                    .submitted = submitted,
                                    .placeable = placeable,
                                    .started = started,
                                    .retired = retired,
                                    .waiting = waiting,
                                    .ignores = ignores,
                                    .timer = timer};
