/* The API from CUDA C++, on a card. */
#include "tests/languages/program.h"

static __global__ void axpy(int alpha, const int *x, int *y)
{
    y[threadIdx.x] += alpha * x[threadIdx.x];
}

static int axpy_on_card(heddle_job *job)
{
    const heddle_view *x = heddle_arg(job, 0), *y = heddle_arg(job, 1);
    axpy<<<1, y->rows, 0, heddle_cuda_stream(job)>>>(*static_cast<const int *>(heddle_params(job)),
                                                     static_cast<const int *>(x->ptr), static_cast<int *>(y->ptr));
    return cudaGetLastError();
}

int main()
{
    int cards = 0;
    if (cudaGetDeviceCount(&cards) != cudaSuccess || cards == 0) {
        puts("skipped: there is no CUDA card");
        return 77;
    }
    return run_program(axpy_on_card);
}
