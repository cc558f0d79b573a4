/* The LU kernels, and their CPU functions. */
#include "examples/lu/kernels.h"

#include "examples/common/example.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdlib.h>

static int getrf_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0);
    return LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, (int)a->rows, (int)a->columns, a->ptr, (int)a->stride,
                               heddle_arg(job, 1)->ptr);
}

void plan_moves(const heddle_view *pivots, struct move *moves)
{
    const int *pivot = pivots->ptr; /* From 1. */
    int count = (int)pivots->rows, rows = count;
    for (int i = 0; i < count; i++)
        rows = pivot[i] > rows ? pivot[i] : rows;
    int *origin = allocate((size_t)rows, sizeof *origin);
    for (int i = 0; i < rows; i++)
        origin[i] = i;
    for (int i = 0; i < count; i++) {
        int displaced = origin[i];
        origin[i] = origin[pivot[i] - 1];
        origin[pivot[i] - 1] = displaced;
    }
    for (int i = 0; i < count; i++) {
        moves[i] = (struct move){i, origin[i]};
        moves[count + i] = (struct move){pivot[i] - 1, origin[pivot[i] - 1]};
    }
    free(origin);
}

static int plan_cpu(heddle_job *job)
{
    plan_moves(heddle_arg(job, 0), heddle_arg(job, 1)->ptr);
    return 0;
}

static int permute_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 1);
    const struct move *moves = heddle_arg(job, 0)->ptr;
    size_t count = heddle_arg(job, 0)->rows;
    double moved[2 * LU_WIDEST_TILE];
    for (size_t j = 0; j < a->columns; j++) {
        double *column = (double *)a->ptr + j * a->stride;
        for (size_t i = 0; i < count; i++)
            moved[i] = column[moves[i].from];
        for (size_t i = 0; i < count; i++)
            column[moves[i].to] = moved[i];
    }
    return 0;
}

static int trsm_cpu(heddle_job *job)
{
    const heddle_view *l = heddle_arg(job, 0), *a = heddle_arg(job, 1);
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, (int)a->rows, (int)a->columns, 1, l->ptr,
                (int)l->stride, a->ptr, (int)a->stride);
    return 0;
}

static int gemm_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *b = heddle_arg(job, 1), *c = heddle_arg(job, 2);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, (int)c->rows, (int)c->columns, (int)a->columns, -1, a->ptr,
                (int)a->stride, b->ptr, (int)b->stride, 1, c->ptr, (int)c->stride);
    return 0;
}

struct lu_kernels lu_kernels_create(heddle_runtime *runtime)
{
    const heddle_cuda_state *state = IF_CUDA(&lu_cuda_state);
    return (struct lu_kernels){.getrf = create_kernel(runtime, "lu getrf", getrf_cpu, IF_CUDA(lu_getrf_cuda), state),
                               .plan = create_kernel(runtime, "lu plan", plan_cpu, IF_CUDA(lu_plan_cuda), NULL),
                               .permute =
                                   create_kernel(runtime, "lu permute", permute_cpu, IF_CUDA(lu_permute_cuda), NULL),
                               .trsm = create_kernel(runtime, "lu trsm", trsm_cpu, IF_CUDA(lu_trsm_cuda), state),
                               .gemm = create_kernel(runtime, "lu gemm", gemm_cpu, IF_CUDA(lu_gemm_cuda), state)};
}
