/* Times a dependent chain of tiny kernels, through Heddle or on a bare stream. */
#include "bench/figures.h"
#include "examples/common/example.h"

#include <err.h>

enum way { THROUGH_HEDDLE, BARE_STREAM };

/* The first passes pay for loading the module and for the card's clocks to rise. Only the last is timed. */
enum { PASSES = 3 };

static __global__ void increment(size_t *counter)
{
    ++*counter;
}

static void require(cudaError_t status)
{
    if (status != cudaSuccess)
        fail("CUDA: %s", cudaGetErrorString(status));
}

static cudaError_t launch(cudaStream_t stream, void *counter)
{
    increment<<<1, 1, 0, stream>>>((size_t *)counter);
    return cudaGetLastError();
}

template <typename Pass>
static double time_last(Pass pass)
{
    for (int i = 1; i < PASSES; i++)
        pass();
    double start = now();
    pass();
    return now() - start;
}

static double on_stream(size_t kernels, size_t *count)
{
    cudaStream_t stream;
    void *counter;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    require(cudaMalloc(&counter, sizeof *count));
    require(cudaMemsetAsync(counter, 0, sizeof *count, stream));
    double seconds = time_last([&] {
        for (size_t i = 0; i < kernels; i++)
            require(launch(stream, counter));
        require(cudaStreamSynchronize(stream));
    });
    require(cudaMemcpy(count, counter, sizeof *count, cudaMemcpyDeviceToHost));
    require(cudaFree(counter));
    require(cudaStreamDestroy(stream));
    return seconds;
}

static int increment_cuda(heddle_job *job)
{
    return launch(heddle_cuda_stream(job), heddle_arg(job, 0)->ptr);
}

static double through_heddle(size_t kernels, size_t *count)
{
    heddle_config config = {.gpus = 1};
    heddle_runtime *runtime = start_runtime(&config);
    heddle_kernel *kernel = create_kernel(runtime, "increment", nullptr, increment_cuda, nullptr);
    heddle_data *counter = register_vector(runtime, count, 1, sizeof *count);
    double seconds = time_last([&] {
        for (size_t i = 0; i < kernels; i++) {
            heddle_task_desc task = {.kernel = kernel, HEDDLE_ARGS({counter, HEDDLE_READ_WRITE})};
            check(heddle_submit(&task, nullptr));
        }
        check(heddle_wait_all(runtime));
    });
    check(heddle_stop(runtime));
    return seconds;
}

int main(int argc, char **argv)
{
    static const char *const ways[] = {"heddle", "stream", nullptr};
    size_t way = THROUGH_HEDDLE, kernels = 10000, count = 0;
    const program_option options[] = {{"way", &way, ways}, {"kernels", &kernels, nullptr}, {}};
    parse_options(argc, argv, "[--way heddle|stream] [--kernels N]", options, nullptr);
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)
        errx(SKIPPED, "no GPU");

    double seconds = way == THROUGH_HEDDLE ? through_heddle(kernels, &count) : on_stream(kernels, &count);
    if (count != PASSES * kernels)
        fail("only %zu of %zu kernels ran in order", count, PASSES * kernels);
    report_figure("us per kernel", seconds * 1e6 / (double)kernels);
    return 0;
}
