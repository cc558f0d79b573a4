/* The Cholesky benchmark on CUDASTF's stream back end. */
#include "bench/cholesky/harness.h"
#include "bench/gpu.h"

#include <cuda/experimental/stf.cuh>
#include <map>
#include <vector>

namespace stf = cuda::experimental::stf;

const char *const entrant_ways[] = {"left-looking", "right-looking", nullptr};

static stf::stream_ctx *context;
static std::vector<stf::logical_data<stf::slice<double, 2>>> tiles;

/* Copying each finished tile home at once overlaps the work, but holds up one of the few streams. */
static const bool copies_at_end = getenv("BENCH_COPY_AT_END") != nullptr;

static libraries *libraries_of(cudaStream_t stream)
{
    static std::map<cudaStream_t, libraries *> all;
    libraries *&found = all[stream];
    if (!found)
        found = libraries_create(stream);
    return found;
}

void *entrant_start(size_t cpus, size_t bytes)
{
    if (cpus != 0)
        fail("this CUDASTF program runs only on a GPU; leave out --cpus");
    skip_without_gpu();
    /* CUDASTF allocates from CUDA's pool, which should keep its memory between passes, as the other entrants do. */
    cudaMemPool_t pool;
    uint64_t all = UINT64_MAX;
    REQUIRE(cudaDeviceGetDefaultMemPool(&pool, 0));
    REQUIRE(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
    return pinned_memory(bytes);
}

/* Submits a task that makes one library call on its tiles. */
template <typename Call, typename... Accesses>
static void submit(Call call, Accesses... accesses)
{
    context->task(accesses...)->*[call](cudaStream_t stream, auto... slices) {
        [&](const auto &...views) {
            call(libraries_of(stream), &views...);
        }(square((void *)slices.data_handle(), slices.extent(0), slices.stride(1))...);
    };
}

static void submit_step(const void *, size_t i, size_t j, size_t k)
{
    auto &a = tiles[tile_index(i, k)], &b = tiles[tile_index(j, k)], &c = tiles[tile_index(i, j)];
    if (i == k)
        submit(cuda_potrf, c.rw());
    else if (j == k)
        submit(cuda_trsm, b.read(), c.rw());
    else if (i == j)
        submit(cuda_syrk, a.read(), c.rw());
    else
        submit(cuda_gemm, a.read(), b.read(), c.rw());
    if (j == k && !copies_at_end)
        context->task(c.read(stf::data_place::host()))->*[](cudaStream_t, auto) {};
}

double entrant_factor(const matrix *matrix, size_t way)
{
    static auto *resources = new stf::async_resources_handle; /* Never destroyed, since CUDA may be gone by then. */
    stf::stream_ctx pass(*resources);
    context = &pass;
    for (size_t i = 0, rows = matrix->tile; i < tile_count(matrix); i++)
        tiles.push_back(pass.logical_data(stf::make_slice(tile_memory(matrix, i), std::tuple{rows, rows}, rows)));

    double start = now();
    cholesky_steps(matrix->side, (cholesky_order)way, submit_step, matrix);
    pass.finalize();
    REQUIRE(cudaDeviceSynchronize());
    double seconds = now() - start;
    tiles.clear();
    return seconds;
}

void entrant_stop(void *memory)
{
    REQUIRE(cudaFreeHost(memory));
}
