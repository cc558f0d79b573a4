/* Runs the tests' arithmetic on a real card. */
#include "tests/support/twins.h"

#include <atomic>

namespace
{

constexpr long long gate_patience = 10'000'000'000; /* Cycles: a test that fails must not leave the card spinning. */

/* Mostly microseconds, and now and then long enough for the host and the other streams to get far ahead. */
long long random_cycles()
{
    static std::atomic<uint64_t> launches;
    uint64_t random = mix(mix(++launches));
    return static_cast<long long>((random >> 8) % (random % 16 == 0 ? 1'000'000 : 40'000));
}

__device__ void spin(long long cycles, const volatile int *gate)
{
    long long start = clock64();
    while (clock64() - start < cycles && (gate == nullptr || *gate == 0))
        __nanosleep(200);
}

__device__ lane own_lane()
{
    return {blockIdx.x * blockDim.x + threadIdx.x, threadIdx.y, gridDim.x * blockDim.x, blockDim.y};
}

__device__ void deliver(verdict verdict)
{
    if (verdict.place != nullptr && blockIdx.x == 0 && threadIdx.x == 0 && threadIdx.y == 0)
        *verdict.place = verdict.code;
}

__global__ void run_basic(basic basic, long long cycles, const int *gate, verdict verdict)
{
    if (threadIdx.x == 0)
        spin(cycles, gate);
    __syncthreads();
    basic_apply(&basic, own_lane());
    deliver(verdict);
}

__global__ void run_member(basic basic, void *const *target, void *const *source)
{
    basic.target.base = static_cast<uint32_t *>(*target);
    basic.source.base = static_cast<uint32_t *>(*source);
    basic_apply(&basic, own_lane());
}

__global__ void run_step(step step, long long cycles, verdict verdict)
{
    __shared__ unsigned long long digest;
    if (threadIdx.x == 0 && threadIdx.y == 0)
        digest = 0;
    for (size_t a = 0; a < step.count; a++)
        if (step.bases[a] != nullptr)
            step.args[a].base = static_cast<uint32_t *>(*step.bases[a]);
    __syncthreads();
    uint64_t share = step_open(&step, own_lane());
    spin(cycles, nullptr);
    __syncthreads();
    atomicAdd(&digest, share + step_digest(&step, own_lane()));
    __syncthreads();
    step_close(&step, digest, own_lane());
    deliver(verdict);
}

cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

} // namespace

bool twins_open_card(void)
{
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0 && cudaFree(nullptr) == cudaSuccess;
}

int *twins_gate(void)
{
    int *gate = nullptr;
    cudaHostAlloc(&gate, sizeof *gate, cudaHostAllocPortable | cudaHostAllocMapped);
    return gate;
}

void *twins_allocate(size_t bytes)
{
    void *memory = nullptr;
    cudaMalloc(&memory, bytes);
    return memory;
}

void twins_free(void *memory)
{
    cudaFree(memory);
}

void twins_copy(void *to, const void *from, size_t bytes)
{
    cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread);
    cudaStreamSynchronize(cudaStreamPerThread);
}

heddle_stream twins_stream(bool is_second)
{
    static const cudaStream_t streams[] = {new_stream(), new_stream()};
    return streams[is_second];
}

int twin_basic(heddle_stream stream, const basic *basic, const int *gate, verdict verdict)
{
    unsigned blocks = basic->target.rows > 4096 ? 64 : 1;
    run_basic<<<blocks, 256, 0, stream>>>(*basic, gate != nullptr ? gate_patience : random_cycles(), gate, verdict);
    return cudaGetLastError();
}

int twin_step(heddle_stream stream, const step *step, verdict verdict)
{
    run_step<<<1, dim3(32, 8), 0, stream>>>(*step, random_cycles(), verdict);
    return cudaGetLastError();
}

int twin_member(heddle_stream stream, const basic *basic, void *const *target, void *const *source)
{
    run_member<<<1, 256, 0, stream>>>(*basic, target, source);
    return cudaGetLastError();
}

int twin_synchronize(heddle_stream stream)
{
    cudaStreamSynchronize(stream);
    return cudaGetLastError();
}
