/* Times the creation of a CUDA context, in a fresh process. */
#include "bench/gpu.h"

int main(void)
{
    double start = now();
    skip_without_gpu();
    REQUIRE(cudaSetDevice(0)); /* It creates the primary context. */
    report_figure("ms", (now() - start) * 1e3);
    return 0;
}
