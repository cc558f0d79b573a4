/* The CUDA function of the tile product (A, B, C): C = A B + beta C, where the parameter beta is a double. */
#ifndef EXAMPLES_PRODUCT_GEMM_CUDA_H
#define EXAMPLES_PRODUCT_GEMM_CUDA_H

#include <heddle/cuda.h>

extern const heddle_cuda_state cublas_state;
int gemm_cuda(heddle_job *job);

#endif
