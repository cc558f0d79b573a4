/* The latest timings of one thing, and the estimate that they give. */
#include "core/models/history.h"

#include <math.h>
#include <string.h>
#include <time.h>

static const double STABLE_ERROR = 0.05;    /* Of the median. */
static const double STABLE_DRIFT = 0.10;    /* Of the latest samples from the whole. */
static const double CLOCK_STEP = 0.5e-6;    /* Device events resolve no finer, so no estimate is asked to. */
static const double ERROR_OF_MEDIAN = 1.86; /* For normal noise, in median deviations over the root of the count. */

int64_t wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

double median(double *values, int count)
{
    for (int i = 1; i < count; i++) {
        double value = values[i];
        int place = i;
        for (; place > 0 && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
    return values[(count - 1) / 2];
}

static int64_t order(const struct sample *a, const struct sample *b)
{
    return a->when != b->when ? a->when - b->when : a->nanoseconds - b->nanoseconds;
}

void history_insert(struct history *history, struct sample sample)
{
    struct sample *samples = history->samples;
    int place = history->count;
    while (place > 0 && order(&samples[place - 1], &sample) > 0)
        place--;
    if (place > 0 && order(&samples[place - 1], &sample) == 0)
        return;
    if (history->count < HISTORY_LENGTH) {
        memmove(&samples[place + 1], &samples[place], (size_t)(history->count++ - place) * sizeof sample);
        samples[place] = sample;
    } else if (place > 0) {
        memmove(&samples[0], &samples[1], (size_t)(place - 1) * sizeof sample);
        samples[place - 1] = sample;
    }
}

void history_merge(struct history *history, const struct history *other)
{
    for (int i = 0; i < other->count; i++)
        history_insert(history, other->samples[i]);
}

void history_add(struct history *history, double size, double seconds)
{
    int64_t when = wall_clock();
    /* Samples from a host whose clock runs ahead must not shut out ours. The odd step keeps processes apart. */
    if (history->count > 0 && when <= history->samples[history->count - 1].when)
        when = history->samples[history->count - 1].when + 1 + when % 1021;
    int64_t nanoseconds = llround(fmin(fmax(seconds, 1e-9), LONGEST_SECONDS) * 1e9);
    history_insert(history, (struct sample){when < LATEST_TIME ? when : LATEST_TIME, nanoseconds, size});
}

struct summary history_summary(const struct history *history)
{
    int count = history->count;
    if (count <= 0)
        return (struct summary){0};
    double values[HISTORY_LENGTH];
    for (int i = 0; i < count; i++)
        values[i] = history->samples[i].size;
    struct summary summary = {.size = median(values, count)};

    for (int i = 0; i < count; i++)
        values[i] = (double)history->samples[i].nanoseconds * 1e-9 * (summary.size / history->samples[i].size);
    summary.latest = values[count - 1];
    int recent = count < HISTORY_STABLE ? count : HISTORY_STABLE;
    double lately = median(values + count - recent, recent);
    summary.seconds = median(values, count);

    for (int i = 0; i < count; i++)
        values[i] = fabs(values[i] - summary.seconds);
    double deviation = median(values, count);
    summary.deviation = deviation / summary.seconds;
    summary.is_stable = count >= HISTORY_STABLE &&
                        ERROR_OF_MEDIAN * deviation / sqrt(count) <= fmax(STABLE_ERROR * summary.seconds, CLOCK_STEP) &&
                        fabs(lately - summary.seconds) <= fmax(STABLE_DRIFT * summary.seconds, CLOCK_STEP);
    return summary;
}
