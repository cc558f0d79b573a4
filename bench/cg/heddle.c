/* The conjugate gradient benchmark on Heddle: the example's solver, which records and captures its loop for each solve.
 */
#include "bench/cg/harness.h"
#include "bench/start_heddle.h"
#include "examples/cg/solve.h"

static heddle_runtime *runtime;

void entrant_start(const struct sparse *a)
{
    (void)a;
    runtime = start_heddle(0);
}

void entrant_solve(const struct sparse *a, const double *b, double *solution)
{
    cg_solve(runtime, a, b, solution, a->order, TOLERANCE, MAX_ITERATIONS);
}

void entrant_stop(void)
{
    check(heddle_stop(runtime));
}
