/* The Cholesky benchmark as one call of OpenBLAS's threaded dpotrf. The copies to and from its layout are not timed. */
#include "bench/cholesky/harness.h"
#include "examples/common/program.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>

const char *const entrant_ways[] = {"", NULL};

void *entrant_start(size_t cpus, size_t bytes)
{
    if (cpus == 0)
        fail("OpenBLAS runs only on CPUs; pass --cpus");
    openblas_set_num_threads((int)cpus);
    return allocate(bytes, 1);
}

static void copy_tiles(const struct matrix *matrix, double *whole, bool to_whole)
{
    int tile = (int)matrix->tile, size = tile * (int)matrix->side;
    for (size_t j = 0; j < matrix->side; j++)
        for (size_t i = j; i < matrix->side; i++) {
            double *packed = tile_memory(matrix, tile_index(i, j)), *part = whole + (i + j * size) * tile;
            if (to_whole)
                LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'A', tile, tile, packed, tile, part, size);
            else
                LAPACKE_dlacpy_work(LAPACK_COL_MAJOR, 'A', tile, tile, part, size, packed, tile);
        }
}

double entrant_factor(const struct matrix *matrix, size_t way)
{
    (void)way;
    size_t size = matrix->side * matrix->tile;
    heddle_view whole = square(allocate(size * size, sizeof(double)), size, size);
    copy_tiles(matrix, whole.ptr, true);
    double start = now();
    lapack_potrf(&whole);
    double seconds = now() - start;
    copy_tiles(matrix, whole.ptr, false);
    free(whole.ptr);
    return seconds;
}

void entrant_stop(void *memory)
{
    free(memory);
}
