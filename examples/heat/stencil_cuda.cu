/* The CUDA function of the heat stencil. */
#include "examples/heat/stencil.h"

#include <heddle/cuda.h>

static __global__ void diffuse(heddle_view halo, heddle_view tile)
{
    size_t i = (size_t)blockIdx.y * blockDim.x + threadIdx.x;
    if (i < tile.rows)
        diffuse_point(&halo, &tile, i, blockIdx.x);
}

int diffuse_cuda(heddle_job *job)
{
    const heddle_view *halo = heddle_arg(job, 0), *tile = heddle_arg(job, 1);
    diffuse<<<dim3(tile->columns, (tile->rows + 255) / 256), 256, 0, heddle_cuda_stream(job)>>>(*halo, *tile);
    return cudaGetLastError();
}
