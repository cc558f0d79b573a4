/* How large tiles are, and in which order their tasks are submitted. */
#ifndef LINALG_TILING_H
#define LINALG_TILING_H

#include "linalg/call.h"

/* For a triangle; for a product, whose tiles wait for no other; and for routines whose tasks take whole columns. */
size_t tile_for(const heddle_linalg *linalg, size_t order);
size_t tile_for_product(const heddle_linalg *linalg, size_t rows, size_t columns);
size_t panel_for(const heddle_linalg *linalg, size_t rows, size_t columns);

/* How many of A's panels can stay on the GPUs while the earlier ones stream past them. */
size_t strip_for(const struct call *call);

/* Every routine on tiles gives each cell (i, j) of a grid a number of steps k. */
struct grid {
    size_t rows, columns, depth;
    bool is_lower;   /* It has only the cells with i >= j. */
    bool is_chained; /* Only steps k <= j, of which step k needs the last step of cells in column k. */
    void (*step)(struct call *call, const void *options, size_t i, size_t j, size_t k);
};

/* Takes every step, in an order that moves few bytes where the GPUs cannot hold all the tiles. */
void walk(struct call *call, const struct grid *grid, const void *options);

#endif
