/* What a benchmark measures of itself, and how it tells bench/run. */
#ifndef BENCH_FIGURES_H
#define BENCH_FIGURES_H

#include <stdio.h>

/** The exit status of a benchmark that this machine cannot run. */
enum { SKIPPED = 77 };

/** Prints one line: the unit, a colon and the value. */
static inline void report_figure(const char *unit, double value)
{
    printf("%s: %.6g\n", unit, value);
}

#endif
