/* Starts Heddle on one kind of worker. */
#ifndef BENCH_START_HEDDLE_H
#define BENCH_START_HEDDLE_H

#include "bench/figures.h"
#include "examples/common/example.h"

#include <err.h>

/** With @p cpus CPU workers; or, if that is 0, with one GPU alone, and the benchmark is skipped if there is none. */
static inline heddle_runtime *start_heddle(size_t cpus)
{
    if (cpus)
        return start_runtime(&(heddle_config){.cpus = (int)cpus, .gpus = HEDDLE_NONE});
    heddle_runtime *runtime;
    heddle_status status = heddle_start(&(heddle_config){.cpus = HEDDLE_NONE, .gpus = 1}, &runtime);
    if (status == HEDDLE_NO_WORKER)
        errx(SKIPPED, "no GPU");
    check(status);
    return runtime;
}

#endif
