/* The kernels of conjugate gradient. Those on vectors work on one block of rows; a scalar is a buffer of one double. */
#ifndef EXAMPLES_CG_KERNELS_H
#define EXAMPLES_CG_KERNELS_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nonzero {
    double value;
    size_t column;
};

struct cg_kernels {
    heddle_kernel *zero;     /**< (s): s = 0. */
    heddle_kernel *add;      /**< (s, t): s += t. */
    heddle_kernel *multiply; /**< (row starts, nonzeros, all of p, q): q = A p. */
    heddle_kernel *dot;      /**< (x, y, s): s += x . y. */
    heddle_kernel *step;     /**< (s, t, p, q, x, r): x += p s / t, r -= q s / t; both become NaN unless t > 0. */
    heddle_kernel *turn;     /**< (s, t, r, p): p = r + p s / t. */
};

struct cg_kernels cg_kernels_create(heddle_runtime *runtime);

static inline double *doubles(const heddle_job *job, size_t index)
{
    return (double *)heddle_arg(job, index)->ptr;
}

/* In kernels_cuda.cu. */
int zero_cuda(heddle_job *job);
int add_cuda(heddle_job *job);
int multiply_cuda(heddle_job *job);
int dot_cuda(heddle_job *job);
int step_cuda(heddle_job *job);
int turn_cuda(heddle_job *job);

#ifdef __cplusplus
}
#endif

#endif
