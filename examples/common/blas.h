/* OpenBLAS, set up for use inside tasks. */
#ifndef EXAMPLES_COMMON_BLAS_H
#define EXAMPLES_COMMON_BLAS_H

#include <cblas.h>

/** Keeps each BLAS call on its caller's thread, since Heddle's workers already fill the cores. Call it first. */
void use_serial_blas(void);

/** The distance between two vectors over the length of @p expected. Overwrites @p actual. */
double relative_error(size_t n, const double *expected, double *actual);

#endif
