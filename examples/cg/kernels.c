/* The kernels of conjugate gradient, and their CPU functions. */
#include "examples/cg/kernels.h"

#include "examples/common/example.h"

#include <math.h>

static int zero_cpu(heddle_job *job)
{
    *doubles(job, 0) = 0;
    return 0;
}

static int add_cpu(heddle_job *job)
{
    *doubles(job, 0) += *doubles(job, 1);
    return 0;
}

static int multiply_cpu(heddle_job *job)
{
    const size_t *starts = heddle_arg(job, 0)->ptr;
    const struct nonzero *nonzeros = heddle_arg(job, 1)->ptr;
    const double *p = doubles(job, 2);
    double *q = doubles(job, 3);
    for (size_t i = 0, rows = heddle_arg(job, 3)->rows; i < rows; i++) {
        double sum = 0;
        for (size_t k = starts[i] - starts[0]; k < starts[i + 1] - starts[0]; k++)
            sum += nonzeros[k].value * p[nonzeros[k].column];
        q[i] = sum;
    }
    return 0;
}

static int dot_cpu(heddle_job *job)
{
    const double *x = doubles(job, 0), *y = doubles(job, 1);
    double sum = 0;
    for (size_t i = 0, rows = heddle_arg(job, 0)->rows; i < rows; i++)
        sum += x[i] * y[i];
    *doubles(job, 2) += sum;
    return 0;
}

static int step_cpu(heddle_job *job)
{
    const double *s = doubles(job, 0), *t = doubles(job, 1), *p = doubles(job, 2), *q = doubles(job, 3);
    double *x = doubles(job, 4), *r = doubles(job, 5), alpha = *t > 0 ? *s / *t : NAN;
    for (size_t i = 0, rows = heddle_arg(job, 5)->rows; i < rows; i++) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
    }
    return 0;
}

static int turn_cpu(heddle_job *job)
{
    const double *r = doubles(job, 2);
    double *p = doubles(job, 3), beta = *doubles(job, 0) / *doubles(job, 1);
    for (size_t i = 0, rows = heddle_arg(job, 3)->rows; i < rows; i++)
        p[i] = r[i] + beta * p[i];
    return 0;
}

struct cg_kernels cg_kernels_create(heddle_runtime *runtime)
{
    return (struct cg_kernels){.zero = create_kernel(runtime, "zero", zero_cpu, IF_CUDA(zero_cuda), NULL),
                               .add = create_kernel(runtime, "add", add_cpu, IF_CUDA(add_cuda), NULL),
                               .multiply =
                                   create_kernel(runtime, "multiply", multiply_cpu, IF_CUDA(multiply_cuda), NULL),
                               .dot = create_kernel(runtime, "dot", dot_cpu, IF_CUDA(dot_cuda), NULL),
                               .step = create_kernel(runtime, "step", step_cpu, IF_CUDA(step_cuda), NULL),
                               .turn = create_kernel(runtime, "turn", turn_cpu, IF_CUDA(turn_cuda), NULL)};
}
