/* Submits the tasks of a tiled Cholesky factorisation. */
#ifndef EXAMPLES_CHOLESKY_FACTOR_H
#define EXAMPLES_CHOLESKY_FACTOR_H

#include "examples/cholesky/kernels.h"
#include "examples/cholesky/order.h"

struct cholesky {
    struct cholesky_kernels kernels;
    heddle_data **tiles;  /**< As heddle_data_tile() leaves them. Only those on and below the diagonal are used. */
    size_t side;          /**< Tiles to a side. */
    heddle_task **potrfs; /**< NULL, or room for a handle on each diagonal tile's potrf, which the caller releases. */
};

/** Submits the tasks that overwrite the lower triangle with its factor, and send it home. Does not wait.
 *  What they leave above the diagonal in the diagonal tiles is unspecified. */
void cholesky_submit(const struct cholesky *matrix, enum cholesky_order order);

#endif
