/* Times the Cholesky factorisation of the entrant that is linked with it. */
#ifndef BENCH_CHOLESKY_HARNESS_H
#define BENCH_CHOLESKY_HARNESS_H

#include "examples/cholesky/calls.h"
#include "examples/cholesky/order.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A lower triangle on the host, stored tile after tile. */
struct matrix {
    double *memory;
    size_t side, tile; /**< Tiles to a side, and rows in each. */
};

static inline size_t tile_count(const struct matrix *matrix)
{
    return matrix->side * (matrix->side + 1) / 2;
}

/** The place of tile (i, j) among them. */
static inline size_t tile_index(size_t i, size_t j)
{
    return i * (i + 1) / 2 + j;
}

static inline double *tile_memory(const struct matrix *matrix, size_t index)
{
    return matrix->memory + index * matrix->tile * matrix->tile;
}

static inline heddle_view square(void *memory, size_t rows, size_t stride)
{
    heddle_view view = {.ptr = memory, .rows = rows, .columns = rows, .stride = stride, .element_size = sizeof(double)};
    return view;
}

/* ---- What each entrant provides ---- */

/** The names of its ways, at most two, and then NULL. */
extern const char *const entrant_ways[];

/** Starts @p cpus threads or, if that is 0, one GPU. Returns host memory, pinned for a GPU. */
void *entrant_start(size_t cpus, size_t bytes);

/** Factors the matrix in place. Returns the seconds from the first submit until all the factor is on the host. */
double entrant_factor(const struct matrix *matrix, size_t way);

void entrant_stop(void *memory);

#ifdef __cplusplus
}
#endif

#endif
