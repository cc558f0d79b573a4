/* The sparse factorisation's steps on a GPU: a block of threads for each, with a thread for each row of a supernode. */
#include "examples/supernodal/calls.h"

#include <algorithm>

/* Each group of WIDEST threads has a share of the columns: every GROUPS-th. */
enum { WIDEST = WIDEST_SUPERNODE, GROUPS = 8, SHARE = WIDEST / GROUPS };

using operand = operands::operand;

static __device__ double &at(operand m, int i, int j)
{
    return m.values[i + (size_t)j * m.stride];
}

/* Into shared memory, by column, with zeros below its last row. */
static __device__ void load(double tile[WIDEST][WIDEST], operand m)
{
    for (int j = threadIdx.y; j < m.columns; j += GROUPS)
        tile[j][threadIdx.x] = threadIdx.x < m.rows ? at(m, threadIdx.x, j) : 0;
}

/* Eliminates C's columns in turn. The multipliers are A's, or for a potrf those of the column itself. */
static __device__ void eliminate(operand a, operand c, bool is_potrf)
{
    __shared__ double tile[WIDEST][WIDEST], columns[2][WIDEST];
    if (!is_potrf)
        load(tile, a);
    int i = threadIdx.x, group = threadIdx.y;
    double own[SHARE];
    for (int n = 0; n < SHARE; n++)
        own[n] = i < c.rows && group + n * GROUPS < c.columns ? at(c, i, group + n * GROUPS) : 0;
#pragma unroll
    for (int n = 0; n < SHARE; n++)
        for (int k = n * GROUPS; k < (n + 1) * GROUPS && k < c.columns; k++) {
            double *column = columns[k % 2];
            if (group == k % GROUPS)
                column[i] = own[n];
            __syncthreads();
            double scale = is_potrf ? rsqrt(column[k]) : 1 / tile[k][k], solved = column[i] * scale;
            if (group == k % GROUPS && i < c.rows)
                at(c, i, k) = solved;
            for (int m = n; m < SHARE; m++)
                own[m] -= solved * (is_potrf ? column[group + m * GROUPS] * scale : tile[k][group + m * GROUPS]);
        }
}

static __device__ int place_of(uint64_t bits, int index)
{
    int low = __popc((unsigned)bits);
    return index < low ? __fns((unsigned)bits, 0, index + 1) : 32 + __fns((unsigned)(bits >> 32), 0, index - low + 1);
}

static __device__ void update(operand a, operand b, operand c, scatter places)
{
    __shared__ double tile[WIDEST][WIDEST];
    load(tile, b);
    __syncthreads();
    int i = threadIdx.x;
    if (i >= a.rows)
        return;
    double sums[SHARE] = {};
#pragma unroll 8
    for (int k = 0; k < a.columns; k++) {
        double own = at(a, i, k);
        for (int n = 0; n < SHARE; n++)
            sums[n] += own * tile[k][threadIdx.y + n * GROUPS];
    }
    int row = place_of(places.rows, i);
    for (int n = 0; n < SHARE; n++) /* An atomic does not wait for memory. Nothing else writes there. */
        if (threadIdx.y + n * GROUPS < b.rows)
            atomicAdd(&at(c, row, place_of(places.columns, threadIdx.y + n * GROUPS)), -sums[n]);
}

/* The operands travel as the launch's parameters, so nothing has to be copied first. */
template <size_t CAPACITY>
struct steps {
    operands each[CAPACITY];
};

template <step_kind KIND, size_t CAPACITY>
static __global__ void __launch_bounds__(WIDEST *GROUPS) take(const __grid_constant__ steps<CAPACITY> all)
{
    const operands &step = all.each[blockIdx.x];
    if constexpr (KIND == STEP_UPDATE)
        update(step.a, step.b, step.c, step.scatter);
    else
        eliminate(step.a, step.c, KIND == STEP_POTRF);
}

template <size_t CAPACITY>
static void launch(step_kind kind, const operands *first, size_t count, cudaStream_t stream)
{
    auto kernel = kind == STEP_POTRF  ? take<STEP_POTRF, CAPACITY>
                  : kind == STEP_TRSM ? take<STEP_TRSM, CAPACITY>
                                      : take<STEP_UPDATE, CAPACITY>;
    steps<CAPACITY> all;
    std::copy_n(first, count, all.each);
    kernel<<<count, dim3(WIDEST, GROUPS), 0, stream>>>(all);
}

int steps_on_gpu(step_kind kind, const operands *each, size_t count, heddle_stream stream)
{
    const size_t most = 4096 / sizeof(operands); /* What any CUDA 12 takes as parameters. */
    if (count == 1)
        launch<1>(kind, each, 1, stream);
    else
        for (size_t done = 0; done < count; done += most)
            launch<most>(kind, each + done, std::min(most, count - done), stream);
    return cudaGetLastError();
}
