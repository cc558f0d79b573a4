/* The Cholesky factorisation's calls of LAPACK and BLAS. */
#include "examples/cholesky/calls.h"

#include <cblas.h>
#include <lapacke.h>

int lapack_potrf(const heddle_view *a)
{
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)a->rows, a->ptr, (int)a->stride);
}

void blas_trsm(const heddle_view *l, const heddle_view *a)
{
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, (int)a->rows, (int)a->columns, 1,
                l->ptr, (int)l->stride, a->ptr, (int)a->stride);
}

void blas_syrk(const heddle_view *a, const heddle_view *c)
{
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)c->rows, (int)a->columns, -1, a->ptr, (int)a->stride, 1,
                c->ptr, (int)c->stride);
}

void blas_gemm(const heddle_view *a, const heddle_view *b, const heddle_view *c)
{
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)c->rows, (int)c->columns, (int)a->columns, -1, a->ptr,
                (int)a->stride, b->ptr, (int)b->stride, 1, c->ptr, (int)c->stride);
}
