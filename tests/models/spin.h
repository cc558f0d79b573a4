/* A kernel of known duration. */
#ifndef TESTS_MODELS_SPIN_H
#define TESTS_MODELS_SPIN_H

#include <heddle/heddle.h>
#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Its parameter is the seconds to take. */
static inline int spin(heddle_job *job)
{
    double end = seconds_now() + *(const double *)heddle_params(job);
    while (seconds_now() < end)
        continue;
    return 0;
}

#endif
