/* What a benchmark measures of itself, and how it tells bench/run. Report a figure only once its answer is checked. */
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

/** The same from a program that tries several ways, or sizes, or both. @p way may be empty, and @p size 0. */
static inline void report_point(const char *unit, double value, double size, const char *way)
{
    printf("%s: %.6g; %g; %s\n", unit, value, size, way);
    fflush(stdout); /* A later way may crash. */
}

#endif
