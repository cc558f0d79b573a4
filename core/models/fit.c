/* Regressions: a kernel's time at an unseen size, and a link's latency and bandwidth. */
#include "core/models/fit.h"

#include <math.h>

static const double NEAR = 0.25;         /* Sizes whose logarithms are this close weigh about the same. */
static const double LINEAR_PRIOR = 2e-4; /* Where the sizes hardly differ, time is taken to be proportional. */
static const double STEEPEST = 3;
static const double TYPICAL_LATENCY = 5e-6;

void power_fit_add(struct power_fit *fit, const struct summary *summary, int samples)
{
    double x = log(summary->size / fit->size);
    double y = log(summary->seconds);
    double distance = x * x + NEAR * NEAR;
    double weight = (samples < HISTORY_TRUSTED ? 0.01 : 1) / (distance * distance * distance);
    fit->weight += weight;
    fit->x += weight * x;
    fit->y += weight * y;
    fit->xx += weight * x * x;
    fit->xy += weight * x * y;
}

double power_fit_solve(const struct power_fit *fit, double *exponent)
{
    *exponent = 0;
    if (fit->weight == 0)
        return -1;
    double x = fit->x / fit->weight;
    double y = fit->y / fit->weight;
    double slope = (fit->xy / fit->weight - x * y + LINEAR_PRIOR) / (fit->xx / fit->weight - x * x + LINEAR_PRIOR);
    *exponent = fmin(fmax(slope, 0), STEEPEST);
    return exp(fmin(y - *exponent * x, log(LONGEST_SECONDS)));
}

static double fit_bandwidth(const struct history *large, double latency)
{
    double paces[HISTORY_LENGTH];
    for (int i = 0; i < large->count; i++) {
        double seconds = (double)large->samples[i].nanoseconds * 1e-9;
        paces[i] = fmax(seconds - latency, seconds / 100) / large->samples[i].size;
    }
    return 1 / median(paces, large->count);
}

static double fit_latency(const struct history *small, double bandwidth)
{
    double rests[HISTORY_LENGTH];
    for (int i = 0; i < small->count; i++)
        rests[i] = (double)small->samples[i].nanoseconds * 1e-9 - small->samples[i].size / bandwidth;
    return fmax(median(rests, small->count), 0);
}

bool link_fit(const struct history *small, const struct history *large, double *latency, double *bandwidth)
{
    if (large->count < HISTORY_TRUSTED)
        return false;
    *latency = small->count > 0 ? 0 : TYPICAL_LATENCY;
    for (int round = 0; round < 3 && small->count > 0; round++)
        *latency = fit_latency(small, fit_bandwidth(large, *latency));
    *bandwidth = fit_bandwidth(large, *latency);
    return true;
}
