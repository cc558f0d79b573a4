/* Predicts a task's time, learns from samples, and decides which tasks are worth timing. */
#include "core/models/fit.h"
#include "core/models/kernel.h"

#include <math.h>

/* Leaves the readers' cache line alone if nothing changes. */
#define POST(object, value) (peek(&(object)) == (value) ? (void)0 : poke(&(object), value))

enum { LONGEST_PERIOD = 1024, MOST_CALIBRATION_SAMPLES = 2 * HISTORY_LENGTH };

static const double SECONDS_PER_SAMPLE = 2e-3; /* Of task time. A sample costs a few microseconds. */
static const double NOTABLE_CHANGE = 0.03;
static const double SURPRISE = 2;
static const double RETRY_AFTER = 50;     /* Times its own cost spent elsewhere, so retries cost 2%. */
static const double STALE_SECONDS = 3600; /* Short runs never spend that much, so age counts too... */
static const double STALE_AFTER = 1e5;    /* ...and a costly retry waits longer. */

static int family_of(const struct shape_model *shape, int device)
{
    return shape->kernel->models->devices[device].family;
}

/* ---- Predicting ---- */

static double regress(const struct shape_model *shape, int family, double *exponent)
{
    struct power_fit fit = {.size = shape->id.size};
    for (const struct shape_model *other = shape->kernel->shapes; other; other = other->next) {
        const struct timing *timing = &other->timings[family];
        if (timing->history.count > 0 && (other->id.kind == SERIES_WORK) == (shape->id.kind == SERIES_WORK))
            power_fit_add(&fit, &timing->summary, timing->history.count);
    }
    return power_fit_solve(&fit, exponent);
}

static __attribute__((noinline)) void cache_prediction(struct shape_model *shape, int family)
{
    struct kernel_model *kernel = shape->kernel;
    struct timing *timing = &shape->timings[family];
    pthread_mutex_lock(&kernel->lock);
    double seconds = -1, exponent = 0;
    if (timing->history.count == 0 || shape->id.kind == SERIES_WORK)
        seconds = regress(shape, family, &exponent);
    if (timing->history.count > 0)
        seconds = fmin(timing->summary.seconds * pow(shape->id.size / timing->summary.size, exponent), LONGEST_SECONDS);
    if (seconds < 0 && family == family_of(shape, 0) && kernel->first &&
        (kernel->first->id.kind == SERIES_WORK) == (shape->id.kind == SERIES_WORK))
        seconds = fmin(kernel->first_seconds * shape->id.size / kernel->first->id.size, LONGEST_SECONDS);
    POST(timing->seconds, seconds);
    POST(timing->exponent, exponent);
    publish(&timing->epoch,
            timing->history.count >= HISTORY_TRUSTED ? EPOCH_ANY : peek(&kernel->devices[family].epoch));
    pthread_mutex_unlock(&kernel->lock);
}

double models_predict(struct shape_model *shape, int device, double work)
{
    if (!shape)
        return -1;
    int family = family_of(shape, device);
    struct timing *timing = &shape->timings[family];
    unsigned epoch = atomic_load_explicit(&timing->epoch, memory_order_acquire);
    if (epoch != EPOCH_ANY && epoch != peek(&shape->kernel->devices[family].epoch))
        cache_prediction(shape, family);
    double seconds = peek(&timing->seconds);
    if (shape->id.kind != SERIES_WORK)
        return seconds;
    /* A range is so narrow that the tangent will do for the power law. */
    double offset = work / shape->id.size - 1;
    return fabs(offset) < 0.25 ? seconds * (1 + peek(&timing->exponent) * offset) : seconds;
}

/* ---- Choosing what to time ---- */

static bool is_worth_a_task(const struct shape_model *shape, const struct timing *timing)
{
    const struct summary *summary = &timing->summary;
    bool is_unproven = !summary->is_stable || timing->fresh < HISTORY_STABLE;
    if (shape->kernel->models->mode == HEDDLE_MODELS_CALIBRATE && is_unproven)
        return timing->fresh < MOST_CALIBRATION_SAMPLES; /* A device that never settles must not get every task. */
    bool is_shunned = shape->spent - timing->spent > RETRY_AFTER * summary->seconds;
    bool may_have_recovered = summary->latest * SURPRISE < summary->seconds;
    return timing->history.count < HISTORY_TRUSTED || timing->is_stale || is_shunned || may_have_recovered;
}

static void plan_samples(const struct shape_model *shape, struct timing *timing)
{
    const struct summary *summary = &timing->summary;
    heddle_models mode = shape->kernel->models->mode;
    bool is_wanted = mode != HEDDLE_MODELS_FROZEN && is_worth_a_task(shape, timing);
    bool is_settling = timing->fresh < HISTORY_TRUSTED || summary->latest > SURPRISE * summary->seconds ||
                       (!summary->is_stable && timing->history.count < HISTORY_LENGTH);
    unsigned period = 1;
    if (mode == HEDDLE_MODELS_FROZEN)
        period = 0;
    else if (!is_wanted && !is_settling && mode != HEDDLE_MODELS_CALIBRATE && !shape->kernel->is_swept)
        while (period < LONGEST_PERIOD && period * summary->seconds < SECONDS_PER_SAMPLE)
            period *= 2;
    POST(timing->is_wanted, is_wanted);
    POST(timing->period, period);
}

void timing_restore(struct shape_model *shape, int family, const struct history *history)
{
    struct timing *timing = &shape->timings[family];
    timing->history = *history;
    timing->summary = history_summary(history);
    if (history->count > 0) {
        double age = (double)(wall_clock() - history->samples[history->count - 1].when) * 1e-9;
        timing->is_stale = age > STALE_SECONDS + STALE_AFTER * timing->summary.seconds;
    }
    plan_samples(shape, timing);
}

bool models_wants_sample(struct shape_model *shape, int device)
{
    return shape && peek(&shape->timings[family_of(shape, device)].is_wanted);
}

int models_sample_count(struct shape_model *shape, int device)
{
    if (!shape)
        return 0;
    pthread_mutex_lock(&shape->kernel->lock);
    int count = shape->timings[family_of(shape, device)].history.count;
    pthread_mutex_unlock(&shape->kernel->lock);
    return count;
}

void models_expect(struct shape_model *shape, uint64_t devices)
{
    for (; shape && devices; devices &= devices - 1)
        POST(shape->timings[family_of(shape, __builtin_ctzll(devices))].is_used, true);
}

/* A draw rather than a count: it needs no shared write, and cannot fall into step with a program's loops. */
static _Thread_local uint64_t draw;

void models_restart_draws(void)
{
    draw = 0;
}

bool models_should_time(struct shape_model *shape, int device)
{
    unsigned period = shape ? peek(&shape->timings[family_of(shape, device)].period) : 0;
    if (period <= 1)
        return period == 1;
    draw = draw * 6364136223846793005 + 1442695040888963407;
    return (draw >> 40 & (period - 1)) == 0;
}

/* ---- Learning ---- */

static void learn(struct shape_model *shape, int family, double work, double seconds)
{
    struct kernel_model *kernel = shape->kernel;
    struct timing *timing = &shape->timings[family];
    bool has_work = shape->id.kind == SERIES_WORK && fabs(work / shape->id.size - 1) < 0.25;
    history_add(&timing->history, has_work ? work : shape->id.size, seconds);
    timing->summary = history_summary(&timing->history);
    poke(&timing->epoch, EPOCH_NONE);
    timing->fresh++;
    timing->is_stale = false;
    shape->spent += timing->summary.seconds * peek(&timing->period);
    timing->spent = shape->spent;

    double per_task = timing->summary.seconds * (shape->id.size / timing->summary.size);
    if (timing->history.count <= HISTORY_TRUSTED || fabs(per_task - timing->announced) > NOTABLE_CHANGE * per_task) {
        timing->announced = per_task;
        atomic_fetch_add_explicit(&kernel->devices[family].epoch, 1, memory_order_relaxed);
    }
    for (int other = 0; other < kernel->models->family_count; other++)
        plan_samples(shape, &shape->timings[other]);
}

void models_observe(struct shape_model *shape, int device, double work, double seconds)
{
    if (!shape || shape->kernel->models->mode == HEDDLE_MODELS_FROZEN || !isfinite(seconds) || seconds < 0)
        return;
    struct kernel_model *kernel = shape->kernel;
    int family = family_of(shape, device);
    pthread_mutex_lock(&kernel->lock);
    /* The first call pays for loading code and making handles. */
    if (kernel->devices[device].is_warm) {
        learn(shape, family, work, seconds);
        kernel->devices[device].latest = &shape->timings[family];
    } else if (device == 0) {
        kernel->first = shape;
        kernel->first_seconds = seconds;
        atomic_fetch_add_explicit(&kernel->devices[family].epoch, 1, memory_order_relaxed);
    }
    if (kernel->devices[device].is_warm || kernel->models->mode == HEDDLE_MODELS_CALIBRATE) {
        POST(shape->timings[family].is_used, true);
        kernel->has_observed = true;
    }
    kernel->devices[device].is_warm = true;
    pthread_mutex_unlock(&kernel->lock);
}

void kernel_keep_first(struct kernel_model *kernel)
{
    double exponent;
    if (!kernel->first || regress(kernel->first, family_of(kernel->first, 0), &exponent) >= 0)
        return;
    models_observe(kernel->first, 0, kernel->first->id.size, kernel->first_seconds);
}

/* ---- Sweeps ---- */

void kernel_set_swept(struct kernel_model *kernel, bool is_swept)
{
    pthread_mutex_lock(&kernel->lock);
    kernel->is_swept = is_swept;
    for (struct shape_model *shape = kernel->shapes; shape; shape = shape->next)
        for (int family = 0; family < kernel->models->family_count; family++)
            plan_samples(shape, &shape->timings[family]);
    pthread_mutex_unlock(&kernel->lock);
}

bool kernel_take_latest(struct kernel_model *kernel, int device, struct history *history)
{
    pthread_mutex_lock(&kernel->lock);
    const struct timing *latest = kernel->devices[device].latest;
    if (latest)
        *history = latest->history;
    kernel->devices[device].latest = NULL;
    pthread_mutex_unlock(&kernel->lock);
    return latest != NULL;
}
