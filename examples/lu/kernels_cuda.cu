/* The CUDA functions of the LU kernels. */
#include "examples/lu/kernels.h"

#include "examples/common/program.h"

#include <cublas_v2.h>
#include <cusolverDn.h>

static const double one = 1, minus_one = -1;

/* What each stream has one of. */
struct handles {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    int *info;
    double *workspace;
    int workspace_length;
};

static int create_handles(heddle_stream stream, void *, void **state)
{
    auto *created = new handles{};
    REQUIRE(cudaMalloc(&created->info, sizeof(int)));
    REQUIRE(cublasCreate(&created->blas));
    REQUIRE(cublasSetStream(created->blas, stream));
    REQUIRE(cusolverDnCreate(&created->solver));
    REQUIRE(cusolverDnSetStream(created->solver, stream));
    *state = created;
    return 0;
}

static void destroy_handles(void *state)
{
    auto *own = static_cast<handles *>(state);
    cusolverDnDestroy(own->solver);
    cublasDestroy(own->blas);
    cudaFree(own->workspace);
    cudaFree(own->info);
    delete own;
}

const heddle_cuda_state lu_cuda_state = {.create = create_handles, .destroy = destroy_handles};

static handles *handles_of(const heddle_job *job)
{
    return static_cast<handles *>(heddle_cuda_stream_state(job));
}

struct matrix {
    double *values;
    int rows, columns, stride;
};

static matrix matrix_arg(const heddle_job *job, size_t index)
{
    const heddle_view *view = heddle_arg(job, index);
    return {static_cast<double *>(view->ptr), (int)view->rows, (int)view->columns, (int)view->stride};
}

/* A failed task must mean a singular matrix, so other troubles end the program. */
int lu_getrf_cuda(heddle_job *job)
{
    handles *own = handles_of(job);
    matrix a = matrix_arg(job, 0);
    int length = 0;
    REQUIRE(cusolverDnDgetrf_bufferSize(own->solver, a.rows, a.columns, a.values, a.stride, &length));
    if (length > own->workspace_length) {
        if (own->workspace)
            REQUIRE(cudaFreeAsync(own->workspace, heddle_cuda_stream(job)));
        REQUIRE(cudaMallocAsync(&own->workspace, length * sizeof(double), heddle_cuda_stream(job)));
        own->workspace_length = length;
    }
    REQUIRE(cusolverDnDgetrf(own->solver, a.rows, a.columns, a.values, a.stride, own->workspace,
                             static_cast<int *>(heddle_arg(job, 1)->ptr), own->info));
    REQUIRE(heddle_cuda_fail_if(job, own->info));
    return 0;
}

/* Swaps must be followed one by one, which suits the host. CUDA has read pageable memory when the copy call returns. */
int lu_plan_cuda(heddle_job *job)
{
    move moves[2 * LU_WIDEST_TILE];
    plan_moves(heddle_arg(job, 0), moves);
    const heddle_view *out = heddle_arg(job, 1);
    REQUIRE(cudaMemcpyAsync(out->ptr, moves, out->rows * sizeof(move), cudaMemcpyDefault, heddle_cuda_stream(job)));
    return 0;
}

/* A block for each column. */
static __global__ void permute(const move *moves, size_t count, matrix a)
{
    extern __shared__ double moved[];
    double *column = a.values + (size_t)blockIdx.x * a.stride;
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        moved[i] = column[moves[i].from];
    __syncthreads();
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        column[moves[i].to] = moved[i];
}

int lu_permute_cuda(heddle_job *job)
{
    const heddle_view *moves = heddle_arg(job, 0);
    matrix a = matrix_arg(job, 1);
    permute<<<a.columns, 256, moves->rows * sizeof(double), heddle_cuda_stream(job)>>>(
        static_cast<const move *>(moves->ptr), moves->rows, a);
    REQUIRE(cudaGetLastError());
    return 0;
}

int lu_trsm_cuda(heddle_job *job)
{
    matrix l = matrix_arg(job, 0), a = matrix_arg(job, 1);
    REQUIRE(cublasDtrsm(handles_of(job)->blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT,
                        a.rows, a.columns, &one, l.values, l.stride, a.values, a.stride));
    return 0;
}

int lu_gemm_cuda(heddle_job *job)
{
    matrix a = matrix_arg(job, 0), b = matrix_arg(job, 1), c = matrix_arg(job, 2);
    REQUIRE(cublasDgemm(handles_of(job)->blas, CUBLAS_OP_N, CUBLAS_OP_N, c.rows, c.columns, a.columns, &minus_one,
                        a.values, a.stride, b.values, b.stride, &one, c.values, c.stride));
    return 0;
}
