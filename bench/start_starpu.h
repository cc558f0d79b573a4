/* Starts StarPU on one kind of worker. bench/run sets its scheduler and the rest of its tuning. */
#ifndef BENCH_START_STARPU_H
#define BENCH_START_STARPU_H

#include "bench/figures.h"
#include "examples/common/program.h"

#include <err.h>
#include <errno.h>
#include <starpu.h>
#include <string.h>

static inline void check_starpu(int result)
{
    if (result != 0)
        fail("StarPU: %s", strerror(-result));
}

/** With @p cpus CPU workers; or, if that is 0, with one GPU alone, and the benchmark is skipped if there is none. */
static inline void start_starpu(size_t cpus)
{
    if (cpus > STARPU_MAXCPUS)
        errx(SKIPPED, "this StarPU was built for at most %d workers", STARPU_MAXCPUS);
    struct starpu_conf conf;
    check_starpu(starpu_conf_init(&conf));
    conf.ncpus = (int)cpus;
    conf.ncuda = cpus == 0;
    conf.nopencl = 0;
    int result = starpu_init(&conf);
    if (result == -ENODEV)
        errx(SKIPPED, "no GPU that this StarPU can use");
    check_starpu(result);
    if (starpu_cpu_worker_get_count() != cpus)
        fail("StarPU started %u CPU workers, not %zu", starpu_cpu_worker_get_count(), cpus);
}

#endif
