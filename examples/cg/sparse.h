/* A sparse matrix in compressed rows, on the host. */
#ifndef EXAMPLES_CG_SPARSE_H
#define EXAMPLES_CG_SPARSE_H

#include "examples/cg/kernels.h"
#include "examples/common/matrix_market.h"

/** Row i is `nonzeros[starts[i]]` up to `nonzeros[starts[i + 1]]`. The caller frees both arrays. */
struct sparse {
    size_t order;
    size_t *starts;
    struct nonzero *nonzeros;
};

/** The five-point Laplacian on the first @p order points of a square grid. */
struct symmetric laplacian(size_t order);

/** Both triangles, scaled on both sides to a diagonal of ones, which is Jacobi's preconditioner.
 *  Fails unless the diagonal is positive. */
struct sparse sparse_scaled(const struct symmetric *source);

/** y = A x. */
void sparse_multiply(const struct sparse *a, const double *x, double *y);

#endif
