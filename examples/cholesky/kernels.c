/* The Cholesky kernels, and their CPU functions: one call of LAPACK or BLAS each. */
#include "examples/cholesky/kernels.h"

#include "examples/common/blas.h"
#include "examples/common/example.h"

#include <lapacke.h>

static int potrf_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0);
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)a->rows, a->ptr, (int)a->stride);
}

static int trsm_cpu(heddle_job *job)
{
    const heddle_view *l = heddle_arg(job, 0), *a = heddle_arg(job, 1);
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, (int)a->rows, (int)a->columns, 1,
                l->ptr, (int)l->stride, a->ptr, (int)a->stride);
    return 0;
}

static int syrk_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *c = heddle_arg(job, 1);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)c->rows, (int)a->columns, -1, a->ptr, (int)a->stride, 1,
                c->ptr, (int)c->stride);
    return 0;
}

static int gemm_cpu(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *b = heddle_arg(job, 1), *c = heddle_arg(job, 2);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)c->rows, (int)c->columns, (int)a->columns, -1, a->ptr,
                (int)a->stride, b->ptr, (int)b->stride, 1, c->ptr, (int)c->stride);
    return 0;
}

struct cholesky_kernels cholesky_kernels_create(heddle_runtime *runtime)
{
    const heddle_cuda_state *state = IF_CUDA(&cholesky_cuda_state);
    return (struct cholesky_kernels){.potrf = create_kernel(runtime, "potrf", potrf_cpu, IF_CUDA(potrf_cuda), state),
                                     .trsm = create_kernel(runtime, "trsm", trsm_cpu, IF_CUDA(trsm_cuda), state),
                                     .syrk = create_kernel(runtime, "syrk", syrk_cpu, IF_CUDA(syrk_cuda), state),
                                     .gemm = create_kernel(runtime, "gemm", gemm_cpu, IF_CUDA(gemm_cuda), state)};
}
