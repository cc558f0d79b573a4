/* The CUDA functions of the Cholesky kernels, for one task and for a batch. */
#include "examples/cholesky/calls.h"
#include "examples/cholesky/kernels.h"

#include "examples/common/program.h"

static int create_state(heddle_stream stream, void *context, void **state)
{
    (void)context;
    *state = libraries_create(stream);
    return 0;
}

static void destroy_state(void *state)
{
    libraries_destroy(state);
}

const heddle_cuda_state cholesky_cuda_state = {.create = create_state, .destroy = destroy_state};

/* A failed potrf task must mean a matrix that is not positive definite, so its other troubles end the program. */
int potrf_cuda(heddle_job *job)
{
    const int *info = cuda_potrf(heddle_cuda_stream_state(job), heddle_arg(job, 0));
    REQUIRE(heddle_cuda_fail_if(job, info));
    return 0;
}

int trsm_cuda(heddle_job *job)
{
    cuda_trsm(heddle_cuda_stream_state(job), heddle_arg(job, 0), heddle_arg(job, 1));
    return 0;
}

int syrk_cuda(heddle_job *job)
{
    cuda_syrk(heddle_cuda_stream_state(job), heddle_arg(job, 0), heddle_arg(job, 1));
    return 0;
}

int gemm_cuda(heddle_job *job)
{
    cuda_gemm(heddle_cuda_stream_state(job), heddle_arg(job, 0), heddle_arg(job, 1), heddle_arg(job, 2));
    return 0;
}

/* The shape that all the batch's tasks share for an argument, with the array of their pointers. */
static heddle_view all(const heddle_job *job, size_t index)
{
    heddle_view view = *heddle_arg(job, index);
    view.ptr = (void *)heddle_batch_pointers(job, index);
    return view;
}

int trsm_cuda_batch(heddle_job *job)
{
    cuda_trsm_batch(heddle_cuda_stream_state(job), heddle_batch_size(job), all(job, 0), all(job, 1));
    return 0;
}

/* cuBLAS has no batched syrk. A gemm also overwrites the upper triangle, which nothing reads. */
int syrk_cuda_batch(heddle_job *job)
{
    cuda_gemm_batch(heddle_cuda_stream_state(job), heddle_batch_size(job), all(job, 0), all(job, 0), all(job, 1));
    return 0;
}

int gemm_cuda_batch(heddle_job *job)
{
    cuda_gemm_batch(heddle_cuda_stream_state(job), heddle_batch_size(job), all(job, 0), all(job, 1), all(job, 2));
    return 0;
}
