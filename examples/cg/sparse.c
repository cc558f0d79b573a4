/* A sparse matrix in compressed rows, on the host. */
#include "examples/cg/sparse.h"

#include "examples/common/program.h"

#include <math.h>
#include <stdlib.h>

struct symmetric laplacian(size_t order)
{
    uint32_t width = 1;
    while ((size_t)width * width < order)
        width++;
    struct symmetric matrix = {.order = order, .entries = allocate(3 * order, sizeof(struct entry))};
    for (uint32_t i = 0; i < order; i++) {
        if (i >= width)
            matrix.entries[matrix.count++] = (struct entry){i, i - width, -1};
        if (i % width > 0)
            matrix.entries[matrix.count++] = (struct entry){i, i - 1, -1};
        matrix.entries[matrix.count++] = (struct entry){i, i, 4};
    }
    return matrix;
}

static double *diagonal_roots(const struct symmetric *source)
{
    double *roots = allocate(source->order, sizeof *roots);
    size_t found = 0;
    for (size_t k = 0; k < source->count; k++) {
        struct entry entry = source->entries[k];
        if (entry.row == found && entry.column == found && entry.value > 0)
            roots[found++] = sqrt(entry.value);
    }
    if (found < source->order)
        fail("the matrix is not positive definite: entry (%zu, %zu) is not positive", found + 1, found + 1);
    return roots;
}

struct sparse sparse_scaled(const struct symmetric *source)
{
    double *roots = diagonal_roots(source);
    struct sparse a = {.order = source->order,
                       .starts = allocate(source->order + 1, sizeof(size_t)),
                       .nonzeros = allocate(2 * source->count, sizeof(struct nonzero))};
    for (size_t k = 0; k < source->count; k++) {
        struct entry entry = source->entries[k];
        a.starts[entry.row]++;
        a.starts[entry.column] += entry.row != entry.column;
    }
    for (size_t i = 1; i <= a.order; i++)
        a.starts[i] += a.starts[i - 1];

    /* Each start is now its row's end, and moves back as the row fills. */
    for (size_t k = source->count; k-- > 0;) {
        struct entry entry = source->entries[k];
        double value = entry.value / roots[entry.row] / roots[entry.column];
        a.nonzeros[--a.starts[entry.row]] = (struct nonzero){value, entry.column};
        if (entry.row != entry.column)
            a.nonzeros[--a.starts[entry.column]] = (struct nonzero){value, entry.row};
    }
    free(roots);
    return a;
}

void sparse_multiply(const struct sparse *a, const double *x, double *y)
{
    for (size_t i = 0; i < a->order; i++) {
        y[i] = 0;
        for (size_t k = a->starts[i]; k < a->starts[i + 1]; k++)
            y[i] += a->nonzeros[k].value * x[a->nonzeros[k].column];
    }
}
