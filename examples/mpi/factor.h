/* The Cholesky example's tasks, on tiles that are spread over ranks. */
#ifndef EXAMPLES_MPI_FACTOR_H
#define EXAMPLES_MPI_FACTOR_H

#include "examples/cholesky/factor.h"
#include "examples/mpi/cyclic.h"

#include <heddle/mpi.h>

/** Overwrites @p a with its factor, and waits. Of @p matrix it reads only the kernels and `potrfs`. */
heddle_status cyclic_factor(heddle_mpi *mpi, const struct cyclic *a, struct cholesky matrix, enum cholesky_order order);

#endif
