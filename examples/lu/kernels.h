/* The kernels of an LU factorisation with partial pivoting, on doubles. */
#ifndef EXAMPLES_LU_KERNELS_H
#define EXAMPLES_LU_KERNELS_H

#include <heddle/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The rows that one step moves in a column must fit a GPU's shared memory. */
enum { LU_WIDEST_TILE = 2048 };

/** Row `to` gets what row `from` had. Unlike LAPACK's swaps, a step's moves can all be made at once. */
struct move {
    int to, from;
};

struct lu_kernels {
    heddle_kernel *getrf;   /**< (A, pivots): factors a panel. Fails with the column, from 1, of a pivot of 0. */
    heddle_kernel *plan;    /**< (pivots, moves): two moves for each pivot, worked out on the host. */
    heddle_kernel *permute; /**< (moves, A). */
    heddle_kernel *trsm;    /**< (L, A): A = inverse(L) A, where L has a diagonal of ones. */
    heddle_kernel *gemm;    /**< (A, B, C): C -= A B. */
};

struct lu_kernels lu_kernels_create(heddle_runtime *runtime);

void plan_moves(const heddle_view *pivots, struct move *moves);

/* In kernels_cuda.cu. */
extern const heddle_cuda_state lu_cuda_state;
int lu_getrf_cuda(heddle_job *job);
int lu_plan_cuda(heddle_job *job);
int lu_permute_cuda(heddle_job *job);
int lu_trsm_cuda(heddle_job *job);
int lu_gemm_cuda(heddle_job *job);

#ifdef __cplusplus
}
#endif

#endif
