/* The CUDA functions of the Cholesky kernels: one call of cuSOLVER or cuBLAS each. */
#include "examples/cholesky/kernels.h"

#include "examples/common/program.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <stdlib.h>

/* A failed potrf task must mean a matrix that is not positive definite, so its other troubles end the program. */
#define REQUIRE(call) require((int)(call), #call)

enum { BLAS_WORKSPACE_BYTES = 32 << 20 }; /* What cuBLAS recommends for the largest cards. */

static const double one = 1, minus_one = -1;

struct libraries {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    void *blas_workspace, *solver_workspace, *info; /* On the device. */
    int solver_workspace_length;
};

static void require(int status, const char *call)
{
    if (status != 0)
        fail("%s gave status %d; if the GPU is full, lower HEDDLE_GPU_BUDGET", call, status);
}

static int create_libraries(heddle_stream stream, void **state)
{
    struct libraries *libraries = *state = allocate(1, sizeof *libraries);
    REQUIRE(cudaMalloc(&libraries->info, sizeof(int)));
    REQUIRE(cudaMalloc(&libraries->blas_workspace, BLAS_WORKSPACE_BYTES));
    REQUIRE(cublasCreate(&libraries->blas));
    REQUIRE(cublasSetStream(libraries->blas, stream)); /* First, since it drops the workspace. */
    REQUIRE(cublasSetWorkspace(libraries->blas, libraries->blas_workspace, BLAS_WORKSPACE_BYTES));
    REQUIRE(cusolverDnCreate(&libraries->solver));
    REQUIRE(cusolverDnSetStream(libraries->solver, stream));
    return 0;
}

static void destroy_libraries(void *state)
{
    struct libraries *libraries = state;
    cusolverDnDestroy(libraries->solver);
    cublasDestroy(libraries->blas);
    cudaFree(libraries->solver_workspace);
    cudaFree(libraries->blas_workspace);
    cudaFree(libraries->info);
    free(libraries);
}

const heddle_cuda_state cholesky_cuda_state = {.create = create_libraries, .destroy = destroy_libraries};

/* In stream order, since an earlier potrf may still be using the old one. */
static void grow_solver_workspace(struct libraries *libraries, const heddle_view *a, heddle_stream stream)
{
    int length = 0;
    REQUIRE(cusolverDnDpotrf_bufferSize(libraries->solver, CUBLAS_FILL_MODE_LOWER, (int)a->rows, a->ptr, (int)a->stride,
                                        &length));
    if (length <= libraries->solver_workspace_length)
        return;
    if (libraries->solver_workspace)
        REQUIRE(cudaFreeAsync(libraries->solver_workspace, stream));
    REQUIRE(cudaMallocAsync(&libraries->solver_workspace, (size_t)length * sizeof(double), stream));
    libraries->solver_workspace_length = length;
}

int potrf_cuda(heddle_job *job)
{
    struct libraries *libraries = heddle_cuda_stream_state(job);
    const heddle_view *a = heddle_arg(job, 0);
    grow_solver_workspace(libraries, a, heddle_cuda_stream(job));
    REQUIRE(cusolverDnDpotrf(libraries->solver, CUBLAS_FILL_MODE_LOWER, (int)a->rows, a->ptr, (int)a->stride,
                             libraries->solver_workspace, libraries->solver_workspace_length, libraries->info));
    REQUIRE(heddle_cuda_fail_if(job, libraries->info));
    return 0;
}

static cublasHandle_t blas(const heddle_job *job)
{
    return ((struct libraries *)heddle_cuda_stream_state(job))->blas;
}

int trsm_cuda(heddle_job *job)
{
    const heddle_view *l = heddle_arg(job, 0), *a = heddle_arg(job, 1);
    return (int)cublasDtrsm(blas(job), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT,
                            (int)a->rows, (int)a->columns, &one, l->ptr, (int)l->stride, a->ptr, (int)a->stride);
}

int syrk_cuda(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *c = heddle_arg(job, 1);
    return (int)cublasDsyrk(blas(job), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, (int)c->rows, (int)a->columns, &minus_one,
                            a->ptr, (int)a->stride, &one, c->ptr, (int)c->stride);
}

int gemm_cuda(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *b = heddle_arg(job, 1), *c = heddle_arg(job, 2);
    return (int)cublasDgemm(blas(job), CUBLAS_OP_N, CUBLAS_OP_T, (int)c->rows, (int)c->columns, (int)a->columns,
                            &minus_one, a->ptr, (int)a->stride, b->ptr, (int)b->stride, &one, c->ptr, (int)c->stride);
}
