/* The loops of a tiled Cholesky factorisation. */
#ifndef EXAMPLES_CHOLESKY_ORDER_H
#define EXAMPLES_CHOLESKY_ORDER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Both orders take the same steps. */
enum cholesky_order {
    LEFT_LOOKING, /**< Finishes each tile before it starts the next, so a GPU with little room writes each back once. */
    RIGHT_LOOKING /**< Applies each finished column to all the rest. */
};

/** With k < j, takes column k's share out of tile (i, j). With k = j, turns the tile into its part of the factor. */
typedef void cholesky_step(const void *matrix, size_t i, size_t j, size_t k);

/** Calls @p step for each k <= j <= i < @p side. */
void cholesky_steps(size_t side, enum cholesky_order order, cholesky_step *step, const void *matrix);

#ifdef __cplusplus
}
#endif

#endif
