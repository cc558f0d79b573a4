/* The CUDA functions of the Cholesky kernels, for one task and for a batch. */
#include "examples/cholesky/calls.h"
#include "examples/cholesky/kernels.h"

#include "examples/common/program.h"

static int create_state(heddle_stream stream, void **state)
{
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
