/* Times conjugate gradient on a Laplacian, on the entrant that is linked with it, and checks each solution. */
#include "bench/cg/harness.h"

#include "bench/figures.h"
#include "examples/common/blas.h"
#include "examples/common/program.h"

#include <stdlib.h>

enum { WARM_UPS = 2, PASSES = 5 };

static void run_pass(const struct sparse *a, const double *b, bool is_timed)
{
    double *x = allocate(a->order, sizeof *x), *ax = allocate(a->order, sizeof *ax), start = now();
    entrant_solve(a, b, x);
    double seconds = now() - start;

    sparse_multiply(a, x, ax);
    double residual = relative_error(a->order, b, ax);
    if (!(residual <= 100 * TOLERANCE))
        fail("the solution is wrong: its residual is %g", residual);
    if (is_timed)
        report_figure("ms", seconds * 1e3);
    free(x);
    free(ax);
}

int main(int argc, char **argv)
{
    size_t size = 100000;
    const struct program_option options[] = {{"size", &size, NULL}, {0}};
    use_serial_blas();
    parse_options(argc, argv, "[--size N]", options, NULL);

    struct symmetric source = laplacian(size);
    struct sparse a = sparse_scaled(&source);
    double *solution = allocate(size, sizeof *solution), *b = allocate(size, sizeof *b);
    for (size_t i = 0; i < size; i++)
        solution[i] = noise(i, 0);
    sparse_multiply(&a, solution, b);
    free(solution);
    free(source.entries);

    entrant_start(&a);
    for (int pass = 0; pass < WARM_UPS + PASSES; pass++)
        run_pass(&a, b, pass >= WARM_UPS);
    entrant_stop();
    free(a.starts);
    free(a.nonzeros);
    free(b);
    return 0;
}
