/* A recursive Cholesky factorisation. The program submits large blocks. A GPU takes a block whole; a CPU cuts it into
 * tiles and submits those as children, so that all the cores work on it. */
#include "examples/cholesky/calls.h"
#include "examples/cholesky/kernels.h"
#include "examples/common/blas.h"
#include "examples/common/example.h"

#include <stdlib.h>
#include <string.h>

static size_t size = 8192, block = 2048, tile = 256;
static struct cholesky_kernels on_blocks, on_tiles;

/* ---- The textbook loops, on a matrix in pieces ---- */

struct pieces {
    heddle_data **handles;
    size_t down, across;
};

static struct pieces cut(heddle_data *data, const heddle_view *view, size_t side)
{
    struct pieces pieces = {NULL, tiles_per_side(view->rows, side), tiles_per_side(view->columns, side)};
    pieces.handles = allocate(pieces.down * pieces.across, sizeof(heddle_data *));
    check(heddle_data_tile(data, side, side, pieces.handles, pieces.down * pieces.across));
    return pieces;
}

static heddle_data *at(struct pieces pieces, size_t i, size_t j)
{
    return pieces.handles[i + j * pieces.down];
}

static void submit_gemm(const struct cholesky_kernels *kernels, heddle_data *a, heddle_data *b, heddle_data *c)
{
    SUBMIT(.kernel = kernels->gemm, HEDDLE_ARGS({a, HEDDLE_READ}, {b, HEDDLE_READ}, {c, HEDDLE_READ_WRITE}));
}

static void submit_trsm(const struct cholesky_kernels *kernels, heddle_data *l, heddle_data *a)
{
    SUBMIT(.kernel = kernels->trsm, HEDDLE_ARGS({l, HEDDLE_READ}, {a, HEDDLE_READ_WRITE}));
}

/* C -= A A' in the lower triangle from row `first` on, for A's column k. */
static void submit_update(const struct cholesky_kernels *kernels, struct pieces a, size_t k, struct pieces c,
                          size_t first)
{
    for (size_t j = first; j < c.across; j++) {
        SUBMIT(.kernel = kernels->syrk, HEDDLE_ARGS({at(a, j, k), HEDDLE_READ}, {at(c, j, j), HEDDLE_READ_WRITE}));
        for (size_t i = j + 1; i < c.down; i++)
            submit_gemm(kernels, at(a, i, k), at(a, j, k), at(c, i, j));
    }
}

static void submit_factor(const struct cholesky_kernels *kernels, struct pieces a)
{
    for (size_t k = 0; k < a.across; k++) {
        SUBMIT(.kernel = kernels->potrf, HEDDLE_ARGS({at(a, k, k), HEDDLE_READ_WRITE}));
        for (size_t i = k + 1; i < a.down; i++)
            submit_trsm(kernels, at(a, k, k), at(a, i, k));
        submit_update(kernels, a, k, a, k + 1);
    }
}

/* ---- The blocks' CPU functions. They only submit, and each block's task ends when its children have. ---- */

static struct pieces tiles_of(heddle_job *job, size_t arg)
{
    return cut(heddle_job_data(job, arg), heddle_arg(job, arg), tile);
}

static void give_up(struct pieces pieces)
{
    for (size_t i = 0; i < pieces.down * pieces.across; i++)
        check(heddle_data_unregister_async(pieces.handles[i], NULL, NULL));
    free((void *)pieces.handles);
}

/* A virtual GPU runs these too, and like a real one takes the block whole. */
static bool is_on_gpu(const heddle_job *job)
{
    return heddle_job_gpu(job) != HEDDLE_HOST;
}

static int split_potrf(heddle_job *job)
{
    if (is_on_gpu(job))
        return lapack_potrf(heddle_arg(job, 0));
    const struct pieces a = tiles_of(job, 0);
    submit_factor(&on_tiles, a);
    give_up(a);
    return 0;
}

static int split_trsm(heddle_job *job)
{
    if (is_on_gpu(job))
        return blas_trsm(heddle_arg(job, 0), heddle_arg(job, 1)), 0;
    const struct pieces l = tiles_of(job, 0), a = tiles_of(job, 1);
    for (size_t k = 0; k < a.across; k++)
        for (size_t i = 0; i < a.down; i++) {
            submit_trsm(&on_tiles, at(l, k, k), at(a, i, k));
            for (size_t j = k + 1; j < a.across; j++)
                submit_gemm(&on_tiles, at(a, i, k), at(l, j, k), at(a, i, j));
        }
    give_up(l);
    give_up(a);
    return 0;
}

static int split_syrk(heddle_job *job)
{
    if (is_on_gpu(job))
        return blas_syrk(heddle_arg(job, 0), heddle_arg(job, 1)), 0;
    const struct pieces a = tiles_of(job, 0), c = tiles_of(job, 1);
    for (size_t k = 0; k < a.across; k++)
        submit_update(&on_tiles, a, k, c, 0);
    give_up(a);
    give_up(c);
    return 0;
}

static int split_gemm(heddle_job *job)
{
    if (is_on_gpu(job))
        return blas_gemm(heddle_arg(job, 0), heddle_arg(job, 1), heddle_arg(job, 2)), 0;
    const struct pieces a = tiles_of(job, 0), b = tiles_of(job, 1), c = tiles_of(job, 2);
    for (size_t k = 0; k < a.across; k++)
        for (size_t j = 0; j < c.across; j++)
            for (size_t i = 0; i < c.down; i++)
                submit_gemm(&on_tiles, at(a, i, k), at(b, j, k), at(c, i, j));
    give_up(a);
    give_up(b);
    give_up(c);
    return 0;
}

/* ---- The program ---- */

static void create_kernels(heddle_runtime *runtime)
{
    const heddle_cuda_state *state = IF_CUDA(&cholesky_cuda_state);
    on_blocks =
        (struct cholesky_kernels){create_kernel(runtime, "potrf block", split_potrf, IF_CUDA(potrf_cuda), state),
                                  create_kernel(runtime, "trsm block", split_trsm, IF_CUDA(trsm_cuda), state),
                                  create_kernel(runtime, "syrk block", split_syrk, IF_CUDA(syrk_cuda), state),
                                  create_kernel(runtime, "gemm block", split_gemm, IF_CUDA(gemm_cuda), state)};
    on_tiles = cholesky_kernels_create_for_cpus(runtime);
}

static void fill_column(size_t j, void *matrix)
{
    for (size_t i = j; i < size; i++)
        ((double *)matrix)[i + j * size] = i == j ? (double)size : noise(i, j);
}

int main(int argc, char **argv)
{
    const struct program_option options[] = {
        {"size", &size, NULL}, {"block", &block, NULL}, {"tile", &tile, NULL}, {0}};
    parse_options(argc, argv, "[--size N] [--block N] [--tile N]", options, NULL);
    require_memory("the matrix", (double)size * (double)size * sizeof(double));
    use_serial_blas();
    double *matrix = allocate(size * size, sizeof(double));
    double *x = allocate(size, sizeof(double)), *product = allocate(size, sizeof(double));
    parallel_for(size, fill_column, matrix);
    for (size_t i = 0; i < size; i++)
        x[i] = noise(i, size);
    const int n = (int)size;
    cblas_dsymv(CblasColMajor, CblasLower, n, 1, matrix, n, x, 1, 0, product, 1);

    heddle_runtime *runtime = start_runtime(NULL);
    create_kernels(runtime);
    double start = now();
    const heddle_view view = *heddle_matrix(matrix, size, size, 0, sizeof(double));
    heddle_data *whole;
    check(heddle_data_register(runtime, &view, &whole));
    const struct pieces blocks = cut(whole, &view, block);
    submit_factor(&on_blocks, blocks);
    check(heddle_data_unregister(whole));
    printf("matrix: %zu rows\ntime: %.4f s\n", size, now() - start);
    report_devices(runtime);
    check(heddle_stop(runtime));

    cblas_dtrmv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, n, matrix, n, x, 1);
    cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, matrix, n, x, 1);
    report_error("residual", relative_error(size, product, x), 1e-12);
    free((void *)blocks.handles);
    free(product);
    free(x);
    free(matrix);
    return 0;
}
