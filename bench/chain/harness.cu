/* Times a dependent chain of tiny kernels on the entrant that is linked with it, and checks that they all ran. */
#include "bench/chain/harness.h"

/* The first chains pay for loading the module, for captures, and for the card's clocks to rise. */
enum { WARM_UPS = 2, PASSES = 5 };

size_t chain_length = 10000;
static size_t *device_counter;

static __global__ void increment(size_t *counter)
{
    ++*counter;
}

void (*const increment_kernel)(size_t *) = increment;

cudaError_t launch_increment(cudaStream_t stream, void *counter)
{
    increment<<<1, 1, 0, stream>>>((size_t *)counter);
    return cudaGetLastError();
}

size_t *create_device_counter(void)
{
    device_counter = (size_t *)device_memory(sizeof(size_t));
    REQUIRE(cudaMemset(device_counter, 0, sizeof(size_t)));
    return device_counter;
}

size_t read_device_counter(void)
{
    size_t count;
    REQUIRE(cudaMemcpy(&count, device_counter, sizeof count, cudaMemcpyDeviceToHost));
    return count;
}

void time_chain(const char *way, void (*chain)(void), size_t (*count)(void))
{
    size_t before = count(), expected = (WARM_UPS + PASSES) * chain_length;
    double seconds[WARM_UPS + PASSES];
    for (double &pass : seconds) {
        double start = now();
        chain();
        pass = now() - start;
    }
    if (size_t done = count() - before; done != expected)
        fail("%zu kernels ran in order, not %zu", done, expected);
    for (int pass = WARM_UPS; pass < WARM_UPS + PASSES; pass++)
        report_point("us per kernel", seconds[pass] * 1e6 / (double)chain_length, 0, way);
}

int main(int argc, char **argv)
{
    const program_option options[] = {{"kernels", &chain_length, nullptr}, {}};
    parse_options(argc, argv, "[--kernels N]", options, nullptr);
    skip_without_gpu();
    entrant_run();
    return 0;
}
