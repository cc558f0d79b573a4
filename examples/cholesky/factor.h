/* Submits the tasks of a tiled Cholesky factorisation. */
#ifndef EXAMPLES_CHOLESKY_FACTOR_H
#define EXAMPLES_CHOLESKY_FACTOR_H

#include "examples/cholesky/kernels.h"

/** Both orders submit the same tasks. */
enum cholesky_order {
    LEFT_LOOKING, /**< Finishes each tile before it starts the next, so a GPU with little room writes each back once. */
    RIGHT_LOOKING /**< Applies each finished column to all the rest. */
};

struct cholesky {
    struct cholesky_kernels kernels;
    heddle_data **tiles;  /**< As heddle_data_tile() leaves them. Only those on and below the diagonal are used. */
    size_t side;          /**< Tiles to a side. */
    heddle_task **potrfs; /**< NULL, or room for a handle on each diagonal tile's potrf, which the caller releases. */
};

/** Submits the tasks that overwrite the lower triangle with its factor, and send it home. Does not wait. */
void cholesky_submit(const struct cholesky *matrix, enum cholesky_order order);

#endif
