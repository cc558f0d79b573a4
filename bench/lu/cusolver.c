/* The LU benchmark as one call of cuSOLVER, timed with and without its copies. */
#include "bench/gpu.h"
#include "bench/lu/peers.h"
#include "examples/lu/matrix.h"

#include <cusolverDn.h>

static double copy(void *to, const void *from, size_t bytes)
{
    REQUIRE(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    REQUIRE(cudaDeviceSynchronize());
    return now();
}

void time_cusolver(const heddle_view *a, int *pivots, size_t passes)
{
    size_t size = a->rows, bytes = size * size * sizeof(double);
    double *values = device_memory(bytes);
    int n = (int)size, length, *swaps = device_memory((size + 1) * sizeof *swaps), *info = swaps + size;
    cusolverDnHandle_t solver;
    REQUIRE(cusolverDnCreate(&solver));
    REQUIRE(cusolverDnDgetrf_bufferSize(solver, n, n, values, n, &length));
    double *workspace = device_memory((size_t)length * sizeof *workspace);

    for (size_t pass = 0; pass <= passes; pass++) {
        lu_generate(a);
        double start = now(), uploaded = copy(values, a->ptr, bytes);
        REQUIRE(cusolverDnDgetrf(solver, n, n, values, n, workspace, swaps, info));
        double factored = copy(pivots, swaps, size * sizeof *swaps), end = copy(a->ptr, values, bytes);
        if (pass > 0) {
            report_pass("cuSOLVER, resident", size, factored - uploaded, a, pivots);
            report_pass("cuSOLVER, with copies", size, end - start, a, pivots);
        }
    }
    REQUIRE(cusolverDnDestroy(solver));
    REQUIRE(cudaFree(workspace));
    REQUIRE(cudaFree(swaps));
    REQUIRE(cudaFree(values));
}
