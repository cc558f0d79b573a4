/* Times the block-cyclic Cholesky factorisation of the entrant that is linked with it. */
#ifndef BENCH_MPI_HARNESS_H
#define BENCH_MPI_HARNESS_H

#include "examples/mpi/cyclic.h"

/** On each rank, with @p cpus CPU workers and no GPU. MPI is running. */
void entrant_start(size_t cpus);

/** Registers the tiles, factors them right-looking, and unregisters them. */
void entrant_factor(const struct cyclic *a);

void entrant_stop(void);

#endif
