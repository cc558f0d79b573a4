/* The matrix that the LU example factors, and the check of its factors. */
#include "examples/lu/matrix.h"

#include "examples/common/blas.h"
#include "examples/common/program.h"

#include <lapacke.h>
#include <stdlib.h>

static double entry(size_t i, size_t j)
{
    return i == j ? 0 : noise(i, j);
}

static void generate_column(size_t j, void *matrix)
{
    const heddle_view *a = matrix;
    for (size_t i = 0; i < a->rows; i++)
        ((double *)a->ptr)[i + j * a->stride] = entry(i, j);
}

void lu_generate(const heddle_view *a)
{
    parallel_for(a->columns, generate_column, (void *)a);
}

struct product {
    size_t size;
    double *x, *y;
};

static void multiply_row(size_t i, void *argument)
{
    const struct product *product = argument;
    double sum = 0;
    for (size_t j = 0; j < product->size; j++)
        sum += entry(i, j) * product->x[j];
    product->y[i] = sum;
}

double lu_residual(const heddle_view *factors, const int *pivots)
{
    size_t size = factors->rows;
    double *x = allocate(size, sizeof *x), *y = allocate(size, sizeof *y);
    for (size_t i = 0; i < size; i++)
        x[i] = noise(i, size);
    parallel_for(size, multiply_row, &(struct product){size, x, y});
    int n = (int)size, stride = (int)factors->stride;
    LAPACKE_dlaswp_work(LAPACK_COL_MAJOR, 1, y, n, 1, n, pivots, 1);
    cblas_dtrmv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, n, factors->ptr, stride, x, 1);
    cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, CblasUnit, n, factors->ptr, stride, x, 1);
    double residual = relative_error(size, y, x);
    free(x);
    free(y);
    return residual;
}
