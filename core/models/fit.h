/* Regressions: a kernel's time at an unseen size, and a link's latency and bandwidth. */
#ifndef CORE_MODELS_FIT_H
#define CORE_MODELS_FIT_H

#include "core/models/history.h"

/* A power law around one size: a line through the logarithms, in which near points weigh most. So it bends with a
 * kernel that is flat while small and cubic when large. Start with only `size` set. */
struct power_fit {
    double size;
    double weight, x, y, xx, xy; /* Weighted sums. */
};

void power_fit_add(struct power_fit *fit, const struct summary *summary, int samples);

/* Negative without points. Near `size`, time grows as size to the power of `exponent`. */
double power_fit_solve(const struct power_fit *fit, double *exponent);

/* Copies from this many bytes tell the bandwidth, and smaller ones the latency. */
enum { LARGE_COPY = 256 << 10 };

/* False with too few large copies. Without small ones, the latency is a typical one. */
bool link_fit(const struct history *small, const struct history *large, double *latency, double *bandwidth);

#endif
