/* The hooks of `model`: keeping track of tasks, and when to think again. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_ALLOWANCE 20e-6

enum { RETIRED_PER_CHECK = 16, FIRST_WIDTH = 8 };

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

static void submitted(void *state, heddle_sched_task *task)
{
    struct model *model = state;
    if (bypass_at_a_glance(model, task))
        return;
    struct estimate estimate;
    estimate_task(model, task, &estimate);
    if (estimate.fitting > 1)
        estimate_deepen(model, task);
    if (estimate.guessed)
        model->kinds[kind_of(task)].count++;
    if (bypass_by_estimate(model, task, &estimate))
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
    entry->is_long = bypass_is_long(model, &estimate);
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
                                    .ignores = bypass_ignores,
                                    .timer = timer};
