/* The program's kernels on a card, with a block for each column. */
#include "examples/embedded/steps.hpp"

namespace
{

constexpr unsigned threads = 256;

__global__ void stir_column(matrix field)
{
    for (size_t i = threadIdx.x; i < field.rows; i += threads)
        field(i, blockIdx.x) = stirred(field(i, blockIdx.x), i, blockIdx.x);
}

__global__ void find_peak(const_matrix field, matrix peaks)
{
    __shared__ int bits; /* Floats that are not negative compare as their bits do. */
    bits = 0;
    __syncthreads();
    float peak = 0;
    for (size_t i = threadIdx.x; i < field.rows; i += threads)
        peak = fmaxf(peak, fabsf(field(i, blockIdx.x)));
    atomicMax(&bits, __float_as_int(peak));
    __syncthreads();
    peaks(blockIdx.x) = __int_as_float(bits);
}

__global__ void divide_column(const_matrix peaks, matrix field)
{
    for (size_t i = threadIdx.x; i < field.rows; i += threads)
        field(i, blockIdx.x) /= peaks(blockIdx.x);
}

} // namespace

int cuda::stir(heddle_stream stream, matrix field)
{
    stir_column<<<field.columns, threads, 0, stream>>>(field);
    return cudaGetLastError();
}

int cuda::find_peaks(heddle_stream stream, const_matrix field, matrix peaks)
{
    find_peak<<<field.columns, threads, 0, stream>>>(field, peaks);
    return cudaGetLastError();
}

int cuda::divide(heddle_stream stream, const_matrix peaks, matrix field)
{
    divide_column<<<field.columns, threads, 0, stream>>>(peaks, field);
    return cudaGetLastError();
}

int cuda::create_stream(heddle_stream *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}

int cuda::allocate_zeroed(float **memory, size_t count)
{
    cudaMalloc(memory, count * sizeof(float));
    cudaMemset(*memory, 0, count * sizeof(float));
    cudaDeviceSynchronize();
    return cudaGetLastError();
}

int cuda::download(heddle_stream stream, float *to, const float *from, size_t count)
{
    cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToHost, stream);
    return cudaStreamSynchronize(stream);
}
