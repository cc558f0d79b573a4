/* The Cholesky across ranks on Heddle: the example's tasks, with no priorities. */
#include "bench/mpi/harness.h"
#include "bench/start_heddle.h"
#include "examples/mpi/factor.h"

static heddle_runtime *runtime;
static heddle_mpi *mpi;
static struct cholesky matrix;

void entrant_start(size_t cpus)
{
    runtime = start_heddle(cpus);
    matrix.kernels = cholesky_kernels_create(runtime, false);
    check(heddle_mpi_start(runtime, MPI_COMM_WORLD, NULL, &mpi));
}

void entrant_factor(const struct cyclic *a)
{
    check(cyclic_factor(mpi, a, matrix, RIGHT_LOOKING));
}

void entrant_stop(void)
{
    check(heddle_mpi_stop(mpi));
    check(heddle_stop(runtime));
}
