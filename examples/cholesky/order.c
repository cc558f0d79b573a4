/* The loops of a tiled Cholesky factorisation. */
#include "examples/cholesky/order.h"

static void look_left(size_t side, cholesky_step *step, const void *matrix)
{
    for (size_t j = 0; j < side; j++)
        for (size_t i = j; i < side; i++)
            for (size_t k = 0; k <= j; k++)
                step(matrix, i, j, k);
}

static void look_right(size_t side, cholesky_step *step, const void *matrix)
{
    for (size_t k = 0; k < side; k++)
        for (size_t j = k; j < side; j++)
            for (size_t i = j; i < side; i++)
                step(matrix, i, j, k);
}

void cholesky_steps(size_t side, enum cholesky_order order, cholesky_step *step, const void *matrix)
{
    (order == LEFT_LOOKING ? look_left : look_right)(side, step, matrix);
}
