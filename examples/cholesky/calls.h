/* The library calls of a tiled Cholesky factorisation, on doubles. They know nothing of tasks. */
#ifndef EXAMPLES_CHOLESKY_CALLS_H
#define EXAMPLES_CHOLESKY_CALLS_H

#include <heddle/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A = L, where L L' = A. Returns LAPACK's `info`, which is 0 if A is positive definite. */
int lapack_potrf(const heddle_view *a);

/** A = A inverse(L'). */
void blas_trsm(const heddle_view *l, const heddle_view *a);

/** C -= A A', in the lower triangle. */
void blas_syrk(const heddle_view *a, const heddle_view *c);

/** C -= A B'. */
void blas_gemm(const heddle_view *a, const heddle_view *b, const heddle_view *c);

/* ---- The same on a GPU, in calls_cuda.c. They only enqueue work, and end the program if CUDA refuses. ---- */

/** The handles and workspaces of one stream. */
struct libraries;
struct libraries *libraries_create(heddle_stream stream);
void libraries_destroy(struct libraries *libraries);

/** Returns where on the device its `info` will be, until the next potrf. */
const int *cuda_potrf(struct libraries *libraries, const heddle_view *a);
void cuda_trsm(struct libraries *libraries, const heddle_view *l, const heddle_view *a);
void cuda_syrk(struct libraries *libraries, const heddle_view *a, const heddle_view *c);
void cuda_gemm(struct libraries *libraries, const heddle_view *a, const heddle_view *b, const heddle_view *c);

/* In a batch, each view's `ptr` is an array on the device of @p count pointers to tiles of that shape. */
void cuda_trsm_batch(struct libraries *libraries, size_t count, heddle_view l, heddle_view a);
void cuda_gemm_batch(struct libraries *libraries, size_t count, heddle_view a, heddle_view b, heddle_view c);

#ifdef __cplusplus
}
#endif

#endif
