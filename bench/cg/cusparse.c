/* The conjugate gradient benchmark as a plain loop of cuSPARSE and cuBLAS calls, whose dot products go to the host. */
#include "bench/cg/harness.h"
#include "bench/gpu.h"

#include <cublas_v2.h>
#include <cusparse.h>
#include <stdlib.h>

static const double one = 1, zero = 0;

static cudaStream_t stream;
static cublasHandle_t blas;
static cusparseHandle_t sparse;
static cusparseSpMatDescr_t matrix;
static cusparseDnVecDescr_t p_vector, q_vector;
static struct {
    int *starts, *columns;
    double *values;
} host, device;
static double *x, *r, *p, *q; /* On the device. */
static void *workspace;

static void convert(const struct sparse *a)
{
    size_t count = a->starts[a->order];
    host.starts = allocate(a->order + 1, sizeof(int));
    host.columns = allocate(count, sizeof(int));
    host.values = allocate(count, sizeof(double));
    for (size_t i = 0; i <= a->order; i++)
        host.starts[i] = (int)a->starts[i];
    for (size_t k = 0; k < count; k++) {
        host.columns[k] = (int)a->nonzeros[k].column;
        host.values[k] = a->nonzeros[k].value;
    }
}

static void copy(void *to, const void *from, size_t bytes)
{
    REQUIRE(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

static void upload(const struct sparse *a)
{
    copy(device.starts, host.starts, (a->order + 1) * sizeof(int));
    copy(device.columns, host.columns, a->starts[a->order] * sizeof(int));
    copy(device.values, host.values, a->starts[a->order] * sizeof(double));
}

void entrant_start(const struct sparse *a)
{
    size_t n = a->order, count = a->starts[n], bytes = 0;
    skip_without_gpu();
    stream = create_stream();
    REQUIRE(cublasCreate(&blas));
    REQUIRE(cublasSetStream(blas, stream));
    REQUIRE(cusparseCreate(&sparse));
    REQUIRE(cusparseSetStream(sparse, stream));
    device.starts = device_memory((n + 1) * sizeof(int));
    device.columns = device_memory(count * sizeof(int));
    device.values = device_memory(count * sizeof(double));
    x = device_memory(n * sizeof *x);
    r = device_memory(n * sizeof *r);
    p = device_memory(n * sizeof *p);
    q = device_memory(n * sizeof *q);
    REQUIRE(cudaMemsetAsync(q, 0, n * sizeof *q, stream));
    convert(a);
    upload(a);

    REQUIRE(cusparseCreateCsr(&matrix, (int64_t)n, (int64_t)n, (int64_t)count, device.starts, device.columns,
                              device.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                              CUDA_R_64F));
    REQUIRE(cusparseCreateDnVec(&p_vector, (int64_t)n, p, CUDA_R_64F));
    REQUIRE(cusparseCreateDnVec(&q_vector, (int64_t)n, q, CUDA_R_64F));
    REQUIRE(cusparseSpMV_bufferSize(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, q_vector,
                                    CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
    workspace = device_memory(bytes + 1);
    REQUIRE(cusparseSpMV_preprocess(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, q_vector,
                                    CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, workspace));
}

static double dot(int n, const double *u, const double *v)
{
    double result = 0;
    REQUIRE(cublasDdot(blas, n, u, 1, v, 1, &result));
    return result;
}

/* Returns the new r . r. */
static double iterate(int n, double old_rr)
{
    REQUIRE(cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, q_vector, CUDA_R_64F,
                         CUSPARSE_SPMV_ALG_DEFAULT, workspace));
    double alpha = old_rr / dot(n, p, q), minus_alpha = -alpha;
    REQUIRE(cublasDaxpy(blas, n, &alpha, p, 1, x, 1));
    REQUIRE(cublasDaxpy(blas, n, &minus_alpha, q, 1, r, 1));
    double rr = dot(n, r, r), beta = rr / old_rr;
    REQUIRE(cublasDscal(blas, n, &beta, p, 1));
    REQUIRE(cublasDaxpy(blas, n, &one, r, 1, p, 1));
    return rr;
}

void entrant_solve(const struct sparse *a, const double *b, double *solution)
{
    size_t bytes = a->order * sizeof *b;
    upload(a);
    copy(r, b, bytes);
    copy(p, r, bytes);
    REQUIRE(cudaMemsetAsync(x, 0, bytes, stream));
    double rr = dot((int)a->order, r, r), goal = TOLERANCE * TOLERANCE * rr;
    for (int i = 0; i < MAX_ITERATIONS && rr > goal; i++)
        rr = iterate((int)a->order, rr);
    copy(solution, x, bytes);
    REQUIRE(cudaStreamSynchronize(stream));
}

void entrant_stop(void)
{
    REQUIRE(cusparseDestroy(sparse));
    REQUIRE(cublasDestroy(blas));
}
