/* Submits the tasks of a tiled Cholesky factorisation: one for each step of the sequential loops. */
#include "examples/cholesky/factor.h"

#include "examples/common/example.h"

static heddle_data *tile(const struct cholesky *matrix, size_t i, size_t j)
{
    return matrix->tiles[i + j * matrix->side];
}

/* Takes column k's share out of tile (i, j). */
static void update(const struct cholesky *matrix, size_t i, size_t j, size_t k)
{
    heddle_data *a = tile(matrix, i, k), *b = tile(matrix, j, k), *c = tile(matrix, i, j);
    if (i == j)
        SUBMIT(.kernel = matrix->kernels.syrk, HEDDLE_ARGS({a, HEDDLE_READ}, {c, HEDDLE_READ_WRITE}));
    else
        SUBMIT(.kernel = matrix->kernels.gemm, HEDDLE_ARGS({a, HEDDLE_READ}, {b, HEDDLE_READ}, {c, HEDDLE_READ_WRITE}));
}

/* The last write of tile (i, j). Its copy home then overlaps the work on later tiles. */
static void finish(const struct cholesky *matrix, size_t i, size_t j)
{
    heddle_data *diagonal = tile(matrix, j, j), *a = tile(matrix, i, j);
    if (i == j)
        check(heddle_submit(&(heddle_task_desc){.kernel = matrix->kernels.potrf, HEDDLE_ARGS({a, HEDDLE_READ_WRITE})},
                            matrix->potrfs ? &matrix->potrfs[j] : NULL));
    else
        SUBMIT(.kernel = matrix->kernels.trsm, HEDDLE_ARGS({diagonal, HEDDLE_READ}, {a, HEDDLE_READ_WRITE}));
    check(heddle_data_prefetch(a, HEDDLE_HOST));
}

static void submit_step(const void *matrix, size_t i, size_t j, size_t k)
{
    if (k < j)
        update(matrix, i, j, k);
    else
        finish(matrix, i, j);
}

void cholesky_submit(const struct cholesky *matrix, enum cholesky_order order)
{
    cholesky_steps(matrix->side, order, submit_step, matrix);
}
