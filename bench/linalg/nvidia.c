/* gemm by cublasXt on the same memory; the others by cuSOLVER, on memory that is pinned beforehand. */
#include "bench/gpu.h"
#include "bench/linalg/harness.h"

#include <cublasXt.h>
#include <cusolverDn.h>
#include <stdbool.h>

/* The larger cublasXt's blocks, the less it copies; but the smaller, the more of that overlaps, if memory is pinned. */
enum { PINNED_BLOCK = 8192, PAGEABLE_BLOCK = 16384, BAND = 1024 };

static cublasXtHandle_t xt;
static cusolverDnHandle_t solver;
static cusolverDnParams_t params;
static double *a, *vector;
static void *room, *host_room;
static size_t room_size, host_room_size;
static int length, *info;

void entrant_start(const struct problem *problem)
{
    const int n = problem->n;
    skip_without_gpu();
    if (problem->routine == GEMM) {
        REQUIRE(cublasXtCreate(&xt));
        REQUIRE(cublasXtDeviceSelect(xt, 1, (int[]){0}));
        bool pins = getenv("BENCH_PINS");
        REQUIRE(cublasXtSetBlockDim(xt, pins ? PINNED_BLOCK : PAGEABLE_BLOCK));
        REQUIRE(cublasXtSetPinningMemMode(xt, pins ? CUBLASXT_PINNING_ENABLED : CUBLASXT_PINNING_DISABLED));
        return;
    }
    REQUIRE(cudaHostRegister(problem->a, problem->bytes, cudaHostRegisterDefault));
    REQUIRE(cusolverDnCreate(&solver));
    REQUIRE(cusolverDnCreateParams(&params));
    a = device_memory(problem->bytes);
    vector = device_memory((size_t)n * sizeof(double));
    info = device_memory(sizeof *info);
    REQUIRE(problem->routine == POTRF ? cusolverDnDpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, n, a, n, &length)
            : problem->routine == GETRF
                ? cusolverDnDgetrf_bufferSize(solver, n, n, a, n, &length)
                : cusolverDnXgeqrf_bufferSize(solver, params, n, n, CUDA_R_64F, a, n, CUDA_R_64F, vector, CUDA_R_64F,
                                              &room_size, &host_room_size));
    room = device_memory(room_size + (size_t)length * sizeof(double) + 1);
    host_room = allocate(host_room_size + 1, 1);
}

void entrant_stop(void)
{
    REQUIRE(cudaDeviceReset());
}

/* Of a triangle, only the bands that it touches. */
static void copy(const struct problem *problem, double *to, const double *from)
{
    size_t n = (size_t)problem->n, pitch = n * sizeof(double);
    for (size_t j = 0; j < n; j += BAND) {
        size_t i = problem->routine == POTRF ? j : 0;
        REQUIRE(cudaMemcpy2DAsync(to + i + j * n, pitch, from + i + j * n, pitch, (n - i) * sizeof(double),
                                  n - j < BAND ? n - j : BAND, cudaMemcpyDefault, NULL));
    }
}

void entrant_run(const struct problem *problem)
{
    const int n = problem->n;
    const size_t size = (size_t)n;
    if (problem->routine == GEMM) {
        REQUIRE(cublasXtDgemm(xt, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &(double){1}, problem->a, size,
                              problem->b, size, &(double){0}, problem->c, size));
        return;
    }
    copy(problem, a, problem->a);
    if (problem->routine == POTRF) {
        REQUIRE(cusolverDnDpotrf(solver, CUBLAS_FILL_MODE_LOWER, n, a, n, room, length, info));
    } else if (problem->routine == GETRF) {
        REQUIRE(cusolverDnDgetrf(solver, n, n, a, n, room, (int *)vector, info));
        REQUIRE(cudaMemcpy(problem->pivots, vector, size * sizeof(int), cudaMemcpyDefault));
    } else {
        REQUIRE(cusolverDnXgeqrf(solver, params, n, n, CUDA_R_64F, a, n, CUDA_R_64F, vector, CUDA_R_64F, room,
                                 room_size, host_room, host_room_size, info));
        REQUIRE(cudaMemcpy(problem->tau, vector, size * sizeof(double), cudaMemcpyDefault));
    }
    copy(problem, problem->a, a);
    REQUIRE(cudaDeviceSynchronize());
}
