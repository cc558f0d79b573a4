/* Solves a sparse positive definite system by conjugate gradient, and checks the solution. */
#include "examples/cg/solve.h"
#include "examples/common/blas.h"
#include "examples/common/example.h"

#include <stdlib.h>

static const char usage[] = "[FILE.mtx | --size N] [--tile ROWS] [--iterations N]";
static const double TOLERANCE = 1e-10, BYTES_PER_ROW = 200;

static struct sparse load(const char *file, size_t size)
{
    if (file && size)
        fail("give a file or --size, not both");
    require_memory("the matrix", (double)size * BYTES_PER_ROW);
    struct symmetric source =
        file ? read_matrix_market(file, (size_t)(host_memory() / BYTES_PER_ROW)) : laplacian(size ? size : 100000);
    struct sparse a = sparse_scaled(&source);
    free(source.entries);
    return a;
}

int main(int argc, char **argv)
{
    const char *file = NULL;
    size_t size = 0, tile = 0, max_iterations = 100000;
    const struct program_option options[] = {
        {"size", &size, NULL}, {"tile", &tile, NULL}, {"iterations", &max_iterations, NULL}, {0}};
    use_serial_blas();
    parse_options(argc, argv, usage, options, &file);

    struct sparse a = load(file, size);
    size_t n = a.order;
    double *x = allocate(n, sizeof *x), *b = allocate(n, sizeof *b), *ax = allocate(n, sizeof *ax);
    for (size_t i = 0; i < n; i++)
        x[i] = noise(i, 0);
    sparse_multiply(&a, x, b);
    printf("matrix: %zu rows, %zu nonzeros\n", n, a.starts[n]);

    heddle_runtime *runtime = start_runtime(NULL);
    if (!tile) /* As one block, the whole loop can be a CUDA graph. */
        tile = heddle_worker_count(runtime, HEDDLE_GPU) > 0 ? n : n / 16 + 8192;
    double start = now();
    size_t iterations = cg_solve(runtime, &a, b, x, tile, TOLERANCE, max_iterations);
    printf("iterations: %zu\ntime: %.4f s\n", iterations, now() - start);
    report_devices(runtime);
    check(heddle_stop(runtime));

    /* Rounding lets the true residual lag behind the one that the iteration carries. */
    sparse_multiply(&a, x, ax);
    report_error("residual", relative_error(n, b, ax), 100 * TOLERANCE);
    free(a.starts);
    free(a.nonzeros);
    free(x);
    free(b);
    free(ax);
    return 0;
}
