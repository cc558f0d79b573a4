/* The CUDA function of the tile product, with a cuBLAS handle for each stream. */
#include "examples/product/gemm_cuda.h"

#include <cublas_v2.h>

static int create_handle(heddle_stream stream, void *context, void **state)
{
    (void)context;
    cublasHandle_t handle = NULL;
    cublasStatus_t status = cublasCreate(&handle);
    *state = handle;
    return (int)(status == CUBLAS_STATUS_SUCCESS ? cublasSetStream(handle, stream) : status);
}

static void destroy_handle(void *state)
{
    cublasDestroy(state);
}

const heddle_cuda_state cublas_state = {.create = create_handle, .destroy = destroy_handle};

int gemm_cuda(heddle_job *job)
{
    const heddle_view *a = heddle_arg(job, 0), *b = heddle_arg(job, 1), *c = heddle_arg(job, 2);
    const double one = 1, *beta = heddle_params(job);
    return (int)cublasDgemm(heddle_cuda_stream_state(job), CUBLAS_OP_N, CUBLAS_OP_N, (int)c->rows, (int)c->columns,
                            (int)a->columns, &one, a->ptr, (int)a->stride, b->ptr, (int)b->stride, beta, c->ptr,
                            (int)c->stride);
}
