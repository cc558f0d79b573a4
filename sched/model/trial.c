/* A first task goes to a GPU, where a wrong guess costs a round trip; on a core it could cost hundreds of times the
 * task. A core is tried once the answer should be worth that risk. */
#include "trial.h"

#include <limits.h>

/* The most of a core's seconds for each byte of a task's data, if the data says anything about the work. */
#define SLOWEST_PACE 50e-9

#define LEAST_SPEEDUP 0.5         /* Of a GPU over a core. */
#define NOMINAL_MARGIN 2.5        /* By which the speedup may exceed the nominal one, */
#define BLIND_MARGIN 5            /* and the same while the GPU's time is not known either. */
#define VENTURE 0.28              /* Of what a trial should save, the part that it may be expected to lose. */
#define TRIFLE 50e-6              /* Seconds that a first trial may lose besides. */
#define RETRY_SHARE 0.01          /* Of the work done, what may go into doubting known times. */
#define FIRST_LOOK_SECONDS 250e-6 /* For which short tasks wait for a first answer, */
#define LONGEST_HOLD 0.1          /* and others. */
#define PATIENCE 0.01             /* Of a setup's time, the part to wait for more tasks to come. */

enum {
    GUESSES = 5,
    CALIBRATION_TRIALS = 8,
    FIRST_TRIALS = 2, /* The models do not count a GPU's first task. */
    MOST_BLIND = FIRST_TRIALS + 1
};

/* ---- Trials ---- */

/* A core may be faster than the GPU or as slow as their nominal speeds say, and every ratio in between is as likely.
 * As many tasks as have come so far would gain from the answer, each of which holds up a link for `copies`. */
static bool may_pay_on_cpu(const struct model *model, const heddle_sched_task *task, const struct estimate *estimate,
                           double copies, double spare)
{
    double gpu = larger(estimate->run[estimate->best_gpu], LAUNCH_SECONDS);
    double speed = model->devices[estimate->best_gpu].speed, most = gpu + gpu * speed * BLIND_MARGIN, balance = 0;
    if (!is_guessed(estimate, estimate->best_gpu)) {
        most = gpu + (gpu - LAUNCH_SECONDS) * speed * NOMINAL_MARGIN;
        most = estimate->bytes * SLOWEST_PACE > gpu ? smaller(most, estimate->bytes * SLOWEST_PACE) : most;
        balance = GUESSES * TRIFLE;
    }
    double cpu = smaller(larger(LEAST_SPEEDUP * gpu, estimate->bytes * FASTEST_PACE), most);
    if (most < estimate->bytes * FASTEST_PACE) /* Unless it touches little of its data, which is the rarer case. */
        most = estimate_by_bytes(estimate);
    double step = pow(most / cpu, 1.0 / (GUESSES - 1)), count = model->kinds[kind_of(task)].count;
    double pace = estimate_pace(model, task, estimate, INFINITY, true),
           linked = larger(pace, copies / model->gpu_count);
    for (int i = 0; i < GUESSES; i++) {
        double added_rate = 1 / estimate_pace(model, task, estimate, cpu, true) - 1 / pace;
        balance += VENTURE * count * (linked - 1 / (1 / linked + added_rate)) - larger(cpu - spare, 0);
        cpu *= step;
    }
    return balance > 0;
}

bool trial_is_wanted(const struct model *model, const heddle_sched_task *task, const struct estimate *estimate)
{
    const struct device *cpus = &model->devices[model->gpu_count];
    return is_guessed(estimate, model->gpu_count) && cpus->trials[kind_of(task)] == 0 &&
           heddle_sched_wants_sample(task, cpus->worker) && may_pay_on_cpu(model, task, estimate, 0, 0);
}

/* The estimate may be what keeps a GPU shunned, so its nominal speed gets the benefit of the doubt. */
static bool may_stake(struct model *model, const struct market *market, const struct offer *offer,
                      const struct offer *rival)
{
    const struct estimate *estimate = market->estimate;
    int d = offer->choice.device, other = rival->choice.device;
    struct device *device = &model->devices[d];
    double nominal = estimate->run[other] * model->devices[other].speed / device->speed;
    double doubt = side_of(model, d) == GPU_SIDE ? larger(estimate->run[d] - nominal, 0) * (1 + SLOWER_MARGIN) : 0;
    double loss = offer->finish - doubt - larger(market->due, rival->finish);
    if (loss > larger(model->allowance, 0))
        return false;
    device->stake = larger(loss, 0);
    device->staked_at = model->now;
    model->allowance -= device->stake;
    return true;
}

int trial_to_calibrate(const struct model *model, const struct entry *entry, uint64_t devices)
{
    int chosen = NO_DEVICE, fewest = INT_MAX;
    for (int d = 0; d < model->device_count; d++) {
        const struct device *device = &model->devices[d];
        if (!has_device(devices, d) || device->trials[entry->kind] >= CALIBRATION_TRIALS ||
            !heddle_sched_wants_sample(entry->task, device->worker))
            continue;
        int rounds =
            (heddle_sched_sample_count(entry->task, device->worker) + device->trials[entry->kind]) / CALIBRATION_TRIALS;
        chosen = rounds < fewest ? d : chosen;
        fewest = rounds < fewest ? rounds : fewest;
    }
    return chosen;
}

bool trial_is_worthwhile(struct model *model, const struct market *market, const struct offer *offer,
                         const struct offer *rival)
{
    const struct entry *entry = market->entry;
    const struct estimate *estimate = market->estimate;
    int d = offer->choice.device, other = rival->choice.device;
    if (!heddle_sched_wants_sample(entry->task, model->devices[d].worker) ||
        model->devices[d].trials[entry->kind] >= (model->is_calibrating ? CALIBRATION_TRIALS : 1))
        return false;
    if (side_of(model, d) == side_of(model, other) &&
        heddle_sched_wants_sample(entry->task, model->devices[other].worker))
        return false;
    if (model->is_calibrating)
        return true;
    if (side_of(model, d) == GPU_SIDE || !is_guessed(estimate, d))
        return may_stake(model, market, offer, rival);
    if (is_guessed(estimate, estimate->best_gpu)) /* Even a first look at the GPU may cost more than the task. */
        return rival->copies > larger(estimate_by_bytes(estimate), UNKNOWN_SECONDS) ||
               trial_is_wanted(model, entry->task, estimate);
    /* The plan is then young too, and a GPU's first times, which include loading code, promise too much to spare. */
    return may_pay_on_cpu(model, entry->task, estimate, rival->choice.use[INCOMING],
                          larger(market->due / (1 + GUESS_MARGIN), rival->finish) - 2 * offer->copies);
}

void trial_settle(struct model *model, const struct entry *entry)
{
    struct device *device = &model->devices[entry->device];
    if (entry->is_trial) {
        model->allowance += larger(device->stake - (model->now - device->staked_at), 0);
        device->stake = 0;
    } else {
        model->allowance += RETRY_SHARE * entry->use[RUNNING] / model->device_count;
    }
}

/* Tasks that have run nowhere may be longer than their bytes suggest, so the time that has passed counts too. */
bool trial_pays_setup(const struct model *model, const struct estimate *estimate)
{
    return model->is_calibrating || model->forgone > estimate->setup ||
           (is_unknown(model, estimate) && model->now - model->setup_wanted_at >= estimate->setup);
}

/* ---- While an answer is awaited ---- */

/* The task may well be over on a core before it would have got to a GPU. */
static bool is_first_look(const struct model *model, const struct kind *kind, const struct estimate *estimate)
{
    return is_guessed(estimate, model->gpu_count) && estimate_by_bytes(estimate) < FIRST_LOOK_SECONDS &&
           model->now < kind->first_at + FIRST_LOOK_SECONDS;
}

/* The task has run nowhere, and a GPU is about to tell how long it takes. */
static bool is_too_risky_on_cpu(const struct model *model, const struct entry *entry, const struct estimate *estimate)
{
    if (estimate->best_gpu == NO_DEVICE || !is_unknown(model, estimate) || model->is_calibrating)
        return false;
    /* A GPU that is this long in answering shows that the guess is far too short, and on a core it would be worse. */
    const struct kind *kind = &model->kinds[entry->kind];
    if (kind->blind > 0 && kind->first_at > 0 && model->now >= kind->first_at + LONGEST_HOLD)
        return true;
    /* Cores that fill the wait for its setup with library calls on this much data could outlast it many times over. */
    return model->setup_wanted_at > 0 && model->devices[estimate->best_gpu].blind[entry->kind] > 0 &&
           NOMINAL_MARGIN * estimate_by_bytes(estimate) > LONGEST_HOLD;
}

bool trial_has_room(const struct model *model, const struct entry *entry, const struct estimate *estimate, int device)
{
    const struct kind *kind = &model->kinds[entry->kind];
    if (side_of(model, device) == CPU_SIDE && is_too_risky_on_cpu(model, entry, estimate))
        return false;
    if (!is_guessed(estimate, device) || side_of(model, device) == CPU_SIDE || estimate->fitting == 1 ||
        model->is_calibrating || model->now >= kind->first_at + LONGEST_HOLD)
        return true;
    return is_first_look(model, kind, estimate) ? device == estimate->best_gpu
                                                : model->devices[device].blind[entry->kind] < MOST_BLIND;
}

double trial_hold_until(struct model *model, const struct entry *entry, const struct estimate *estimate)
{
    struct kind *kind = &model->kinds[entry->kind];
    if (estimate->setup > 0 && !trial_pays_setup(model, estimate))
        return model->has_waited || entry->side == CPU_SIDE ? 0 : model->setup_wanted_at + PATIENCE * estimate->setup;
    if (estimate->best_gpu == NO_DEVICE || !estimate->guessed || model->is_calibrating)
        return 0;
    if (kind->first_at == 0) { /* Models that are frozen will give no answer. */
        const heddle_worker *unknown = model->devices[__builtin_ctzll(estimate->guessed)].worker;
        kind->first_at = heddle_sched_wants_sample(entry->task, unknown) ? model->now : -LONGEST_HOLD;
    }
    bool is_asked = is_guessed(estimate, estimate->best_gpu)
                        ? kind->blind + kind->answers >= FIRST_TRIALS
                        : model->devices[model->device_count - 1].blind[entry->kind] > 0;
    if (is_asked && is_first_look(model, kind, estimate))
        return kind->first_at + FIRST_LOOK_SECONDS;
    for (int d = 0; d < model->device_count; d++)
        if (!isinf(estimate->run[d]) && trial_has_room(model, entry, estimate, d) &&
            (side_of(model, d) == GPU_SIDE || !is_guessed(estimate, d) ||
             trial_is_wanted(model, entry->task, estimate)))
            return 0;
    return kind->first_at + LONGEST_HOLD;
}

double trial_spare_link_until(const struct model *model, struct choice choice)
{
    const struct entry *entry = choice.entry;
    double loads[QUEUES];
    if (!entry->is_guess || side_of(model, choice.device) == CPU_SIDE || choice.use[INCOMING] < choice.use[RUNNING] ||
        model->device_count == model->gpu_count || model->devices[model->gpu_count].blind[entry->kind] == 0 ||
        model->now > model->kinds[entry->kind].first_at + LONGEST_HOLD)
        return 0;
    backlog_load(&model->devices[choice.device].backlog, NULL, model->now, loads);
    return loads[INCOMING] > 2 * choice.use[INCOMING] ? model->now + loads[INCOMING] / 2 : 0;
}
