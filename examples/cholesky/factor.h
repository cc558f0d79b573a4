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
    /** NULL, or what takes the place of heddle_submit(), for tiles that are spread over ranks. */
    heddle_status (*submit)(void *graph, const heddle_task_desc *desc, heddle_task **task);
    void *graph;
};

/** Submits the tasks that overwrite the lower triangle with its factor, and send it home. Does not wait.
 *  What they leave above the diagonal in the diagonal tiles is unspecified. */
void cholesky_submit(const struct cholesky *matrix, enum cholesky_order order);

#endif
