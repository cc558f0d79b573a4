/* Times conjugate gradient on one GPU, on the entrant that is linked with it. */
#ifndef BENCH_CG_HARNESS_H
#define BENCH_CG_HARNESS_H

#include "examples/cg/sparse.h"

#define TOLERANCE 1e-10
enum { MAX_ITERATIONS = 100000 };

/* ---- What each entrant provides ---- */

/** Whatever need not be repeated for another matrix of this shape, and any change of its format. It is not timed. */
void entrant_start(const struct sparse *a);

/** From the matrix and @p b in pageable host memory to @p solution there, starting at 0. */
void entrant_solve(const struct sparse *a, const double *b, double *solution);

void entrant_stop(void);

#endif
