/* One step of heat diffusion at one point, for the CPU and the GPU. */
#ifndef EXAMPLES_HEAT_STENCIL_H
#define EXAMPLES_HEAT_STENCIL_H

#include <heddle/heddle.h>

#ifdef __CUDACC__
#define ANY_DEVICE __host__ __device__
#else
#define ANY_DEVICE
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Sets point (i, j) of @p tile from @p halo: the same tile a step ago, with one more point on each side. */
static inline ANY_DEVICE void diffuse_point(const heddle_view *halo, const heddle_view *tile, size_t i, size_t j)
{
    const double *old = (const double *)halo->ptr + (i + 1) + (j + 1) * halo->stride;
    double neighbours = *(old - 1) + *(old + 1) + *(old - halo->stride) + *(old + halo->stride);
    ((double *)tile->ptr)[i + j * tile->stride] = 0.2 * (*old + neighbours);
}

int diffuse_cuda(heddle_job *job);

#ifdef __cplusplus
}
#endif

#endif
