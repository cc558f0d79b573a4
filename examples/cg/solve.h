/* Conjugate gradient as a recorded loop. */
#ifndef EXAMPLES_CG_SOLVE_H
#define EXAMPLES_CG_SOLVE_H

#include "examples/cg/sparse.h"

/** Iterates from @p x = 0, in tasks of @p block_rows rows, until the residual has fallen to @p tolerance times that of
 *  the start. Returns the iterations. Fails if the matrix proves not positive definite, or after @p max_iterations. */
size_t cg_solve(heddle_runtime *runtime, const struct sparse *a, const double *b, double *x, size_t block_rows,
                double tolerance, size_t max_iterations);

#endif
