/* Submits the tasks of an LU factorisation with partial pivoting. */
#ifndef EXAMPLES_LU_FACTOR_H
#define EXAMPLES_LU_FACTOR_H

#include "examples/lu/kernels.h"

/** Each panel is a handle over many tiles, so the handles take memory with the cube of this. */
enum { LU_MOST_TILES_PER_SIDE = 128 };

/** Overwrites the square matrix @p a with L and U, and fills @p pivots, as LAPACK's dgetrf does.
 *  Tiles have @p width rows and columns. Ends the program if the matrix is singular. */
void lu_factor(heddle_runtime *runtime, const struct lu_kernels *kernels, const heddle_view *a, size_t width,
               int *pivots);

#endif
