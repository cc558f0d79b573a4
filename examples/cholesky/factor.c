/* Submits the tasks of a tiled Cholesky factorisation: one for each step of the sequential loops. */
#include "examples/cholesky/factor.h"

#include "examples/common/example.h"

static heddle_data *tile(const struct cholesky *matrix, size_t i, size_t j)
{
    return matrix->tiles[i + j * matrix->side];
}

static void submit(const struct cholesky *matrix, heddle_task **task, heddle_task_desc desc)
{
    check(matrix->submit ? matrix->submit(matrix->graph, &desc, task) : heddle_submit(&desc, task));
}

#define STEP(task, name, ...)                                                                                          \
    submit(matrix, task, (heddle_task_desc){.kernel = matrix->kernels.name, HEDDLE_ARGS(__VA_ARGS__)})

/* Takes column k's share out of tile (i, j). */
static void update(const struct cholesky *matrix, size_t i, size_t j, size_t k)
{
    heddle_data *a = tile(matrix, i, k), *b = tile(matrix, j, k), *c = tile(matrix, i, j);
    if (i == j)
        STEP(NULL, syrk, {a, HEDDLE_READ}, {c, HEDDLE_READ_WRITE});
    else
        STEP(NULL, gemm, {a, HEDDLE_READ}, {b, HEDDLE_READ}, {c, HEDDLE_READ_WRITE});
}

/* The last write of tile (i, j). Its copy home then overlaps the work on later tiles. */
static void finish(const struct cholesky *matrix, size_t i, size_t j)
{
    heddle_data *diagonal = tile(matrix, j, j), *a = tile(matrix, i, j);
    if (i == j)
        STEP(matrix->potrfs ? &matrix->potrfs[j] : NULL, potrf, {a, HEDDLE_READ_WRITE});
    else
        STEP(NULL, trsm, {diagonal, HEDDLE_READ}, {a, HEDDLE_READ_WRITE});
    if (!matrix->submit)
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
