/* The matrix that the LU example factors, and the check of its factors. Both are O(n^2). */
#ifndef EXAMPLES_LU_MATRIX_H
#define EXAMPLES_LU_MATRIX_H

#include <heddle/heddle.h>

/** Random-looking entries, the same in every run, with zeros on the diagonal: it cannot be factored without pivoting.
 */
void lu_generate(const heddle_view *a);

/** |P A x - L U x| / |A x|, for the generated A and a fixed random-looking x. @p pivots are as LAPACK's. */
double lu_residual(const heddle_view *factors, const int *pivots);

#endif
