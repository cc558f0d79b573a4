/* What the LU benchmark's entrants share. Each warms up with a pass that it does not report. */
#ifndef BENCH_LU_PEERS_H
#define BENCH_LU_PEERS_H

#include <heddle/heddle.h>

/** Checks the factors, and prints a line. */
void report_pass(const char *way, size_t tile, double seconds, const heddle_view *a, const int *pivots);

/** @p a and @p pivots are pinned. */
void time_cusolver(const heddle_view *a, int *pivots, size_t passes);

#endif
