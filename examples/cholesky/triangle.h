/* Host work on the lower triangle of a dense matrix, before and after it is factored. All of it is O(n^2). */
#ifndef EXAMPLES_CHOLESKY_TRIANGLE_H
#define EXAMPLES_CHOLESKY_TRIANGLE_H

#include "examples/common/matrix_market.h"

#include <heddle/heddle.h>

/** Random-looking entries, the same in every run, with a dominant diagonal. */
void triangle_generate(const heddle_view *a);

void triangle_fill(const heddle_view *a, const struct symmetric *source);

/** A fixed random-looking x. The caller frees it. */
double *probe_vector(size_t n);

/** A x, for that x: all that triangle_residual() needs of A. The caller frees it. */
double *triangle_probe(const heddle_view *a);

/** |A x - L L' x| / |A x|. */
double triangle_residual(const heddle_view *l, const double *probe);

/** Of L L'. */
double triangle_log_determinant(const heddle_view *l);

#endif
