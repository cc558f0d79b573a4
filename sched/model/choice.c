/* An urgent task goes where it ends first, and one with time to spare where its data is and the load is light. A slow
 * device gets only what it can do before anyone will miss it. The weights were tuned with bench/policies. */
#include "choice.h"

#include <math.h>

#define UNKNOWN_SECONDS 100e-6 /* On the fastest device, of a task that has run nowhere. */
#define LEAST_SECONDS 1e-7
#define MOST_SECONDS 1e9
#define HANDOFF_SECONDS 30e-6 /* For the host to see a kernel end, and for the GPU to get going again. */
#define FETCH_AHEAD_SECONDS 500e-6

#define CPU_HANDICAP 3  /* A GPU is the favourite unless it is this much slower: the next tasks likely want it. */
#define SLOW 8          /* Times the favourite's seconds. */
#define NEGLIGIBLE 0.08 /* Of the favourite's throughput: all that such a device could add is not worth the risk. */
#define MARGIN 1.3      /* On a slow device's seconds, */
#define GUESS_MARGIN 3  /* and on those that only a nominal speed suggests. */
#define VENTURE 0.25    /* Of what an untried device might save, the part that trying it may lose. */

/* A device's load and the task's run on it weigh 1. A copy also holds up the link, and others will follow it. */
#define LATENESS_WEIGHT 30
#define COPY_WEIGHT 10
#define LOOT_COPY_WEIGHT 4

enum { LOOT_CANDIDATES = 16, CALIBRATION_SAMPLES = 8, FEWEST_FETCHES = 4, MOST_FETCHES = 32 };

/* Unlike fmax() and fmin(), these are inlined. */
static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* ---- Run times ---- */

static bool is_guessed(const struct estimate *estimate, int d)
{
    return estimate->guessed >> d & 1;
}

/* Returns the seconds on a device of nominal speed 1, going by the fastest that has a history. */
static double ask_models(const struct model *model, const heddle_sched_task *task, struct estimate *estimate)
{
    double known_speed = 0, top_speed = 0, work = 0;
    for (int d = 0; d < model->device_count; d++) {
        const struct device *device = &model->devices[d];
        estimate->run[d] = INFINITY;
        if (!heddle_sched_fits(task, device->worker))
            continue;
        double seconds = heddle_sched_run_time(task, device->worker);
        estimate->run[d] = smaller(larger(seconds, LEAST_SECONDS), MOST_SECONDS);
        estimate->fitting++;
        top_speed = larger(top_speed, device->speed);
        if (seconds < 0) {
            estimate->guessed |= (uint64_t)1 << d;
        } else if (device->speed > known_speed) {
            known_speed = device->speed;
            work = estimate->run[d] * known_speed;
        }
    }
    return known_speed > 0 ? work : UNKNOWN_SECONDS * top_speed;
}

void estimate_task(const struct model *model, struct entry *entry, struct estimate *estimate)
{
    estimate->guessed = 0;
    estimate->fitting = estimate->favourite = 0;
    double work = ask_models(model, entry->task, estimate), best = INFINITY;
    for (int d = 0; d < model->device_count; d++) {
        if (is_guessed(estimate, d))
            estimate->run[d] = work / model->devices[d].speed;
        double seconds = estimate->run[d] * (device_is_cpus(&model->devices[d]) ? CPU_HANDICAP : 1);
        estimate->favourite = seconds < best ? d : estimate->favourite;
        best = smaller(seconds, best);
    }
    estimate->is_batched = favours_gpu(model, estimate) && !model->is_calibrating &&
                           heddle_sched_is_batched(entry->task, model->devices[estimate->favourite].worker);
    if (estimate->is_batched && model->device_count > model->gpu_count && !isinf(estimate->run[model->gpu_count])) {
        estimate->run[model->gpu_count] = INFINITY;
        estimate->fitting--;
    }
    if (estimate->fitting > 0) {
        entry->least = (float)estimate->run[estimate->favourite];
    } else { /* It is pinned to a CPU worker other than the first, or its GPUs are lost. */
        double seconds = heddle_sched_run_time(entry->task, model->devices[model->device_count - 1].worker);
        entry->least = (float)(seconds < 0 ? UNKNOWN_SECONDS : smaller(larger(seconds, LEAST_SECONDS), MOST_SECONDS));
    }
    entry->is_guess = is_guessed(estimate, estimate->favourite);
}

double estimate_share(const struct model *model, const struct estimate *estimate)
{
    if (!favours_gpu(model, estimate))
        return 0;
    double throughput = 0;
    for (int d = 0; d < model->device_count; d++)
        throughput += model->devices[d].workers / estimate->run[d];
    return 1 / throughput;
}

/* ---- Finishes ---- */

/* One task on one device. Times count from now. */
struct offer {
    int device;
    double run, copy, finish;
};

/* Work that is overdue is taken to need as long again, so that a device which is stuck looks it. */
static double committed_seconds(const struct model *model, const struct device *device)
{
    if (device->backlog.committed_count == 0)
        return 0;
    return fabs(device->backlog.committed / device->workers - (model->now - device->busy_since));
}

static double load_seconds(const struct model *model, const struct device *device)
{
    return committed_seconds(model, device) + device->backlog.queued / device->workers;
}

static double wait_seconds(const struct model *model, const struct entry *entry, int d)
{
    const struct device *device = &model->devices[d];
    bool is_queued_there = entry->booking == QUEUED && entry->device == d;
    if (device->backlog.count - is_queued_there < device->workers)
        return 0;
    double ahead = backlog_ahead(&device->backlog, entry) - (is_queued_there ? entry->run : 0);
    return committed_seconds(model, device) + ahead / device->workers;
}

static struct offer make_offer(const struct model *model, const struct entry *entry, int d, double run)
{
    const struct device *device = &model->devices[d];
    double copy = heddle_sched_copy_time(entry->task, device->worker);
    double ready = larger(heddle_sched_ready_at(entry->task) - model->now, 0);
    if (device_is_cpus(device) && heddle_sched_predecessor_gpu(entry->task))
        copy += HANDOFF_SECONDS;
    return (struct offer){d, run, copy, larger(ready + copy, wait_seconds(model, entry, d)) + run};
}

/* A result on its way back queues behind the inputs of the tasks that the rival fetches ahead for. */
static double return_seconds(const struct model *model, const struct entry *entry, int from, const struct offer *rival)
{
    size_t bytes = heddle_sched_passed_bytes(entry->task, NULL);
    heddle_link_info link;
    if (bytes == 0 ||
        heddle_link_describe(model->runtime, model->devices[from].gpu, model->devices[rival->device].gpu, &link))
        return 0;
    double copies = smaller(larger(FETCH_AHEAD_SECONDS / rival->run, FEWEST_FETCHES), MOST_FETCHES);
    return link.latency + copies * (double)bytes / link.bandwidth;
}

/* A short kernel is never slow on a GPU, since leaving the GPU costs more. */
static bool is_slow(const struct model *model, int d, double run, const struct offer *rival)
{
    return run > SLOW * rival->run + (device_is_cpus(&model->devices[d]) ? 0 : HANDOFF_SECONDS);
}

static bool is_negligible(const struct model *model, int d, double run, const struct offer *rival)
{
    return model->devices[d].workers * rival->run < NEGLIGIBLE * run && run > rival->copy + rival->run;
}

/* The offer of a device that would take the task from its rival, with the doubts on the challenger's side. */
static struct offer challenge(const struct model *model, const struct entry *entry, const struct estimate *estimate,
                              int d, const struct offer *rival)
{
    struct offer offer = make_offer(model, entry, d, estimate->run[d]);
    bool is_slower = is_slow(model, d, offer.run, rival);
    if (d != estimate->favourite && (is_slower || device_is_cpus(&model->devices[d])))
        offer.finish += return_seconds(model, entry, d, rival);
    if (is_guessed(estimate, d) && offer.run > rival->run)
        offer.finish += (GUESS_MARGIN - 1) * offer.run;
    else if (is_slower)
        offer.finish += (MARGIN - 1) * offer.run;
    return offer;
}

/* When the rival would have finished the task. Its queue holds only a part of what goes first. */
static double deadline(const struct model *model, const struct entry *entry, const struct offer *rival)
{
    const struct device *device = &model->devices[rival->device];
    if (device_is_cpus(device) || device_is_hungry(device))
        return rival->finish;
    return larger(rival->finish, plan_time_to_turn(&model->plan, entry) + rival->run);
}

/* ---- Exploring ---- */

int *device_sampling(struct device *device, const struct entry *entry)
{
    unsigned hash = 0;
    for (const char *letter = heddle_sched_name(entry->task); *letter; letter++)
        hash = 31 * hash + (unsigned char)*letter;
    return &device->sampling[hash % SAMPLE_SLOTS];
}

/* Whether to run the task there for the models' sake; and if so, pays for the time that this may lose. */
static bool explores(struct model *model, const struct entry *entry, const struct estimate *estimate, int d,
                     const struct offer *rival)
{
    struct device *device = &model->devices[d];
    if (!heddle_sched_wants_sample(entry->task, device->worker) ||
        *device_sampling(device, entry) >= (model->is_calibrating ? CALIBRATION_SAMPLES : 1))
        return false;
    if (model->is_calibrating)
        return true;

    /* The estimate may be what keeps the device shunned, so its nominal speed gets the benefit of the doubt. */
    double nominal = rival->run * model->devices[rival->device].speed / device->speed;
    double run = nominal > rival->run ? GUESS_MARGIN * nominal : nominal;
    run = is_guessed(estimate, d) ? run : smaller(run, MARGIN * estimate->run[d]);
    double saving = smaller(device->workers * rival->run / nominal, 1) * plan_remaining(&model->plan);
    double allowance = larger(model->allowance + (is_guessed(estimate, d) ? VENTURE * saving : 0), 0);
    double limit = deadline(model, entry, rival);
    if (run - limit > allowance)
        return false;
    double loss = make_offer(model, entry, d, run).finish + return_seconds(model, entry, d, rival) - limit;
    if (loss > allowance)
        return false;
    device->stake = larger(loss, 0);
    device->staked_at = model->now;
    model->allowance -= device->stake;
    return true;
}

/* ---- Placing ---- */

static struct offer best_offer(const struct model *model, const struct entry *entry, const struct estimate *estimate)
{
    const struct offer favourite = make_offer(model, entry, estimate->favourite, estimate->run[estimate->favourite]);
    double turn = plan_time_to_turn(&model->plan, entry), best_score = INFINITY;
    double spare = larger(turn, plan_slack(&model->plan, entry, model->now) / 4); /* Its successors need some too. */
    double shortest = smaller(favourite.run, estimate->run[model->device_count - 1]);
    struct offer best = favourite;
    for (int d = 0; d < model->device_count; d++) {
        if (is_negligible(model, d, estimate->run[d], &favourite))
            continue;
        struct offer offer = d == favourite.device ? favourite : challenge(model, entry, estimate, d, &favourite);
        double due = (is_slow(model, d, offer.run, &favourite) ? turn : spare) + shortest;
        double lateness = larger(offer.finish - due, 0);
        double score =
            LATENESS_WEIGHT * lateness + COPY_WEIGHT * offer.copy + load_seconds(model, &model->devices[d]) + offer.run;
        if (score < best_score) {
            best_score = score;
            best = offer;
        }
    }
    return best;
}

struct choice choose_device(struct model *model, struct entry *entry, const struct estimate *estimate)
{
    if (estimate->fitting == 1)
        return (struct choice){entry, estimate->favourite, estimate->run[estimate->favourite], false};
    struct offer best = best_offer(model, entry, estimate);
    for (int d = 0; d < model->device_count; d++)
        if (d != best.device && !isinf(estimate->run[d]) && explores(model, entry, estimate, d, &best))
            return (struct choice){entry, d, estimate->run[d], true};
    return (struct choice){entry, best.device, best.run, false};
}

/* ---- Stealing ---- */

/* How much of the victim's time a second of the thief's would save; 0 if it should leave the task alone. */
static double merit(const struct model *model, const struct entry *entry, const struct estimate *estimate, int thief,
                    const struct offer *victim)
{
    double run = estimate->run[thief];
    bool is_slower = is_slow(model, thief, run, victim);
    double limit = is_slower ? deadline(model, entry, victim) : victim->finish;
    if (run > limit || is_negligible(model, thief, run, victim))
        return 0;
    struct offer offer = challenge(model, entry, estimate, thief, victim);
    if (offer.finish + (is_slower ? 0 : LOOT_COPY_WEIGHT * offer.copy) >= limit)
        return 0;
    return (victim->run + victim->copy) / (offer.run + offer.copy);
}

/* Looks at the least urgent few. */
static struct choice search_backlog(struct model *model, const struct backlog *backlog, int thief)
{
    struct choice best = {0};
    double best_merit = 0;
    struct entry *entry = backlog_last(backlog);
    for (int i = 0; entry && i < LOOT_CANDIDATES; i++, entry = backlog_previous(backlog, entry)) {
        if (entry->is_sample || !heddle_sched_fits(entry->task, model->devices[thief].worker))
            continue;
        struct estimate estimate;
        estimate_task(model, entry, &estimate);
        if (isinf(estimate.run[thief]) || isinf(estimate.run[entry->device])) /* Lost, and the core sees to that. */
            continue;
        struct offer victim = make_offer(model, entry, entry->device, estimate.run[entry->device]);
        if (explores(model, entry, &estimate, thief, &victim))
            return (struct choice){entry, thief, estimate.run[thief], true};
        double worth = merit(model, entry, &estimate, thief, &victim);
        if (worth > best_merit) {
            best_merit = worth;
            best = (struct choice){entry, thief, estimate.run[thief], false};
        }
    }
    return best;
}

static int most_loaded(const struct model *model, uint64_t excluded)
{
    int found = -1;
    for (int d = 0; d < model->device_count; d++)
        if (!(excluded >> d & 1) && model->devices[d].backlog.used_bands &&
            (found < 0 || load_seconds(model, &model->devices[d]) > load_seconds(model, &model->devices[found])))
            found = d;
    return found;
}

struct choice choose_loot(struct model *model, int thief)
{
    struct choice loot = {0};
    uint64_t tried = (uint64_t)1 << thief;
    for (int victim; !loot.entry && (victim = most_loaded(model, tried)) >= 0; tried |= (uint64_t)1 << victim)
        loot = search_backlog(model, &model->devices[victim].backlog, thief);
    return loot;
}
