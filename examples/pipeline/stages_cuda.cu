/* The stages on a card. */
#include "examples/pipeline/stages.h"

namespace
{

__global__ void blur_pixels(format format, const uint8_t *pixels, uint8_t *smooth)
{
    size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (index < format.side * format.side)
        smooth[index] = blurred(format, pixels, index);
}

__global__ void count_pixels(size_t count, const uint8_t *smooth, bin *histogram)
{
    __shared__ unsigned counts[BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * size_t{BINS} + threadIdx.x; i < count; i += gridDim.x * size_t{BINS})
        atomicAdd(&counts[smooth[i]], 1);
    __syncthreads();
    atomicAdd(&histogram[threadIdx.x], counts[threadIdx.x]);
}

} // namespace

int blur_on_stream(heddle_stream stream, format format, const uint8_t *pixels, uint8_t *smooth)
{
    blur_pixels<<<(pixel_count(format) + 255) / 256, 256, 0, stream>>>(format, pixels, smooth);
    return cudaGetLastError();
}

int count_on_stream(heddle_stream stream, format format, const uint8_t *smooth, bin *histogram)
{
    count_pixels<<<256, BINS, 0, stream>>>(pixel_count(format), smooth, histogram);
    return cudaGetLastError();
}
