/* How large tiles are, and in which order their tasks are submitted. */
#ifndef LINALG_TILING_H
#define LINALG_TILING_H

#include "linalg/call.h"

/* For a triangle; for a product, whose tiles wait for no other; and for routines whose tasks take whole columns. */
size_t tile_for(const struct call *call, size_t order);
size_t tile_for_product(const struct call *call, size_t rows, size_t columns);
size_t panel_for(const struct call *call);

typedef void grid_step(struct call *call, const void *options, size_t i, size_t j, size_t k);

/* Every routine gives each cell (i, j) of a grid a number of steps k. */
struct grid {
    size_t rows, columns, depth;
    bool is_lower;   /* It has only the cells with i >= j. */
    bool is_chained; /* Only steps k <= j, of which step k needs the last step of cells in column k. */
    grid_step *step;
};

/* Takes every step, in an order that moves few bytes where the GPUs cannot hold all the tiles. */
void walk(struct call *call, const struct grid *grid, const void *options);

/* The same for a grid of one row, whose cells are A's panels, a strip of them at a time. */
void walk_panels(struct call *call, grid_step *step);

#endif
