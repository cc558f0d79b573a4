/* All that the factorisation needs in order to cross ranks: an owner for each tile, and another submit. */
#include "examples/mpi/factor.h"

#include "examples/common/example.h"

#include <stdlib.h>

static heddle_status submit(void *mpi, const heddle_task_desc *desc, heddle_task **task)
{
    return heddle_mpi_submit(mpi, desc, task);
}

heddle_status cyclic_factor(heddle_mpi *mpi, const struct cyclic *a, struct cholesky matrix, enum cholesky_order order)
{
    size_t side = matrix.side = a->side;
    heddle_data **tiles = matrix.tiles = allocate(side * side, sizeof(heddle_data *));
    matrix.submit = submit;
    matrix.graph = mpi;
    for (size_t j = 0; j < side; j++)
        for (size_t i = j; i < side; i++)
            check(heddle_mpi_register(mpi, cyclic_owner(a, i, j), &a->tiles[i + j * side], &tiles[i + j * side]));

    cholesky_submit(&matrix, order);

    for (size_t j = 0; j < side; j++)
        for (size_t i = j; i < side; i++)
            check(heddle_mpi_unregister(mpi, tiles[i + j * side]));
    free(tiles);
    return heddle_mpi_wait_all(mpi);
}
