/* The latest timings of one thing, and the estimate that they give. */
#ifndef CORE_MODELS_HISTORY_H
#define CORE_MODELS_HISTORY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    HISTORY_LENGTH = 32,
    HISTORY_TRUSTED = 3, /* Samples from which one outlier no longer counts. */
    HISTORY_STABLE = 8   /* The fewest that can be stable. */
};

#define LATEST_TIME (INT64_MAX / 2) /* The bound on times and durations, which leaves room to add to them. */
#define LONGEST_SECONDS 1e9

/* `when` and `nanoseconds` identify a sample, so a history can be given it any number of times. */
struct sample {
    int64_t when; /* Nanoseconds since 1970. */
    int64_t nanoseconds;
    double size;
};

struct history {
    int count;
    struct sample samples[HISTORY_LENGTH]; /* Oldest first. */
};

struct summary {
    double size, seconds; /* The medians: `seconds` is for a task of that size. */
    double deviation;     /* The median distance from `seconds`, as a share of it. */
    double latest;        /* The newest sample, scaled to that size. */
    bool is_stable;
};

int64_t wall_clock(void);

/* The lower median, since timings err upwards. Sorts `values`, of which there is at least one. */
double median(double *values, int count);

/* Adds a sample taken now. `seconds` is finite and not negative. */
void history_add(struct history *history, double size, double seconds);

/* Keeps the latest of the union. The order of merges does not matter, nor does repeating one. */
void history_insert(struct history *history, struct sample sample);
void history_merge(struct history *history, const struct history *other);

/* All zero for an empty history. */
struct summary history_summary(const struct history *history);

#endif
