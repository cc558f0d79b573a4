/* What the benchmarks that call CUDA themselves share. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include "bench/figures.h"
#include "examples/common/program.h"

#include <cuda_runtime_api.h>
#include <err.h>

static inline void skip_without_gpu(void)
{
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)
        errx(SKIPPED, "no GPU");
}

static inline cudaStream_t create_stream(void)
{
    cudaStream_t stream;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static inline void *device_memory(size_t bytes)
{
    void *memory;
    REQUIRE(cudaMalloc(&memory, bytes));
    return memory;
}

static inline void *pinned_memory(size_t bytes)
{
    void *memory;
    REQUIRE(cudaMallocHost(&memory, bytes));
    return memory;
}

#endif
