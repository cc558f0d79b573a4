/* The Cholesky factorisation's calls of cuSOLVER and cuBLAS. */
#include "examples/cholesky/calls.h"

#include "examples/common/program.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <stdlib.h>

enum { BLAS_WORKSPACE_BYTES = 32 << 20 }; /* What cuBLAS recommends for the largest cards. */

static const double one = 1, minus_one = -1;

struct libraries {
    heddle_stream stream;
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    void *blas_workspace, *solver_workspace, *info; /* On the device. */
    int solver_workspace_length;
};

struct libraries *libraries_create(heddle_stream stream)
{
    struct libraries *libraries = allocate(1, sizeof *libraries);
    libraries->stream = stream;
    REQUIRE(cudaMalloc(&libraries->info, sizeof(int)));
    REQUIRE(cudaMalloc(&libraries->blas_workspace, BLAS_WORKSPACE_BYTES));
    REQUIRE(cublasCreate(&libraries->blas));
    REQUIRE(cublasSetStream(libraries->blas, stream)); /* First, since it drops the workspace. */
    REQUIRE(cublasSetWorkspace(libraries->blas, libraries->blas_workspace, BLAS_WORKSPACE_BYTES));
    REQUIRE(cusolverDnCreate(&libraries->solver));
    REQUIRE(cusolverDnSetStream(libraries->solver, stream));
    return libraries;
}

void libraries_destroy(struct libraries *libraries)
{
    cusolverDnDestroy(libraries->solver);
    cublasDestroy(libraries->blas);
    cudaFree(libraries->solver_workspace);
    cudaFree(libraries->blas_workspace);
    cudaFree(libraries->info);
    free(libraries);
}

/* In stream order, since an earlier potrf may still be using the old one. */
static void grow_solver_workspace(struct libraries *libraries, const heddle_view *a)
{
    int length = 0;
    REQUIRE(cusolverDnDpotrf_bufferSize(libraries->solver, CUBLAS_FILL_MODE_LOWER, (int)a->rows, a->ptr, (int)a->stride,
                                        &length));
    if (length <= libraries->solver_workspace_length)
        return;
    if (libraries->solver_workspace)
        REQUIRE(cudaFreeAsync(libraries->solver_workspace, libraries->stream));
    REQUIRE(cudaMallocAsync(&libraries->solver_workspace, (size_t)length * sizeof(double), libraries->stream));
    libraries->solver_workspace_length = length;
}

const int *cuda_potrf(struct libraries *libraries, const heddle_view *a)
{
    grow_solver_workspace(libraries, a);
    REQUIRE(cusolverDnDpotrf(libraries->solver, CUBLAS_FILL_MODE_LOWER, (int)a->rows, a->ptr, (int)a->stride,
                             libraries->solver_workspace, libraries->solver_workspace_length, libraries->info));
    return libraries->info;
}

void cuda_trsm(struct libraries *libraries, const heddle_view *l, const heddle_view *a)
{
    REQUIRE(cublasDtrsm(libraries->blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT,
                        (int)a->rows, (int)a->columns, &one, l->ptr, (int)l->stride, a->ptr, (int)a->stride));
}

void cuda_syrk(struct libraries *libraries, const heddle_view *a, const heddle_view *c)
{
    REQUIRE(cublasDsyrk(libraries->blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, (int)c->rows, (int)a->columns, &minus_one,
                        a->ptr, (int)a->stride, &one, c->ptr, (int)c->stride));
}

void cuda_gemm(struct libraries *libraries, const heddle_view *a, const heddle_view *b, const heddle_view *c)
{
    REQUIRE(cublasDgemm(libraries->blas, CUBLAS_OP_N, CUBLAS_OP_T, (int)c->rows, (int)c->columns, (int)a->columns,
                        &minus_one, a->ptr, (int)a->stride, b->ptr, (int)b->stride, &one, c->ptr, (int)c->stride));
}

void cuda_trsm_batch(struct libraries *libraries, size_t count, heddle_view l, heddle_view a)
{
    REQUIRE(cublasDtrsmBatched(libraries->blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                               CUBLAS_DIAG_NON_UNIT, (int)a.rows, (int)a.columns, &one, l.ptr, (int)l.stride, a.ptr,
                               (int)a.stride, (int)count));
}

void cuda_gemm_batch(struct libraries *libraries, size_t count, heddle_view a, heddle_view b, heddle_view c)
{
    REQUIRE(cublasDgemmBatched(libraries->blas, CUBLAS_OP_N, CUBLAS_OP_T, (int)c.rows, (int)c.columns, (int)a.columns,
                               &minus_one, a.ptr, (int)a.stride, b.ptr, (int)b.stride, &one, c.ptr, (int)c.stride,
                               (int)count));
}
