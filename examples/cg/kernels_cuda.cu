/* The CUDA functions of conjugate gradient's kernels. Scalars are read on the device, so the host never waits. */
#include "examples/cg/kernels.h"

#include <heddle/cuda.h>

enum { THREADS = 256, WARP = 32 };

/* Runs a kernel with a thread for each of the rows, which it gets as its first argument. */
template <typename Kernel, typename... Arguments>
static int launch(const heddle_job *job, Kernel kernel, size_t rows, Arguments... arguments)
{
    kernel<<<(rows + THREADS - 1) / THREADS, THREADS, 0, heddle_cuda_stream(job)>>>(rows, arguments...);
    return cudaGetLastError();
}

static __device__ size_t row()
{
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

int zero_cuda(heddle_job *job)
{
    return cudaMemsetAsync(doubles(job, 0), 0, sizeof(double), heddle_cuda_stream(job));
}

static __global__ void add(size_t rows, double *s, const double *t)
{
    if (size_t i = row(); i < rows)
        s[i] += t[i];
}

int add_cuda(heddle_job *job)
{
    return launch(job, add, 1, doubles(job, 0), doubles(job, 1));
}

static __global__ void multiply(size_t rows, const size_t *starts, const nonzero *nonzeros, const double *p, double *q)
{
    if (size_t i = row(); i < rows) {
        double sum = 0;
        for (size_t k = starts[i] - starts[0]; k < starts[i + 1] - starts[0]; k++)
            sum += nonzeros[k].value * p[nonzeros[k].column];
        q[i] = sum;
    }
}

int multiply_cuda(heddle_job *job)
{
    return launch(job, multiply, heddle_arg(job, 3)->rows, (const size_t *)heddle_arg(job, 0)->ptr,
                  (const nonzero *)heddle_arg(job, 1)->ptr, doubles(job, 2), doubles(job, 3));
}

static __global__ void dot(size_t rows, const double *x, const double *y, double *s)
{
    size_t i = row();
    double sum = i < rows ? x[i] * y[i] : 0;
    for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    if (threadIdx.x % WARP == 0)
        atomicAdd(s, sum);
}

int dot_cuda(heddle_job *job)
{
    return launch(job, dot, heddle_arg(job, 0)->rows, doubles(job, 0), doubles(job, 1), doubles(job, 2));
}

static __global__ void step(size_t rows, const double *s, const double *t, const double *p, const double *q, double *x,
                            double *r)
{
    if (size_t i = row(); i < rows) {
        double alpha = *t > 0 ? *s / *t : nan("");
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
    }
}

int step_cuda(heddle_job *job)
{
    return launch(job, step, heddle_arg(job, 5)->rows, doubles(job, 0), doubles(job, 1), doubles(job, 2),
                  doubles(job, 3), doubles(job, 4), doubles(job, 5));
}

static __global__ void turn(size_t rows, const double *s, const double *t, const double *r, double *p)
{
    if (size_t i = row(); i < rows)
        p[i] = r[i] + *s / *t * p[i];
}

int turn_cuda(heddle_job *job)
{
    return launch(job, turn, heddle_arg(job, 3)->rows, doubles(job, 0), doubles(job, 1), doubles(job, 2),
                  doubles(job, 3));
}
