/* Submits the tasks of a tiled Cholesky factorisation: the sequential loops, with a task for each call. */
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

static void submit_left_looking(const struct cholesky *matrix)
{
    for (size_t j = 0; j < matrix->side; j++)
        for (size_t i = j; i < matrix->side; i++) {
            for (size_t k = 0; k < j; k++)
                update(matrix, i, j, k);
            finish(matrix, i, j);
        }
}

static void submit_right_looking(const struct cholesky *matrix)
{
    for (size_t k = 0; k < matrix->side; k++) {
        for (size_t i = k; i < matrix->side; i++)
            finish(matrix, i, k);
        for (size_t j = k + 1; j < matrix->side; j++)
            for (size_t i = j; i < matrix->side; i++)
                update(matrix, i, j, k);
    }
}

void cholesky_submit(const struct cholesky *matrix, enum cholesky_order order)
{
    if (order == LEFT_LOOKING)
        submit_left_looking(matrix);
    else
        submit_right_looking(matrix);
}
