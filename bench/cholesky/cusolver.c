/* The Cholesky benchmark as one call of cuSOLVER, timed with and without the copies of the triangle. */
#include "bench/cholesky/harness.h"
#include "bench/gpu.h"

enum { WITH_COPIES, RESIDENT };
const char *const entrant_ways[] = {[WITH_COPIES] = "with copies", [RESIDENT] = "resident", NULL};

static cudaStream_t stream;
static struct libraries *libraries;
static double *whole; /* On the device. */

void *entrant_start(size_t cpus, size_t bytes)
{
    if (cpus != 0)
        fail("cuSOLVER runs only on a GPU; leave out --cpus");
    skip_without_gpu();
    stream = create_stream();
    libraries = libraries_create(stream);
    whole = device_memory(2 * bytes);
    return pinned_memory(bytes);
}

static void copy_tiles(const struct matrix *matrix, enum cudaMemcpyKind kind)
{
    size_t tile = matrix->tile, size = matrix->side * tile, width = tile * sizeof(double),
           pitch = size * sizeof(double);
    for (size_t j = 0; j < matrix->side; j++)
        for (size_t i = j; i < matrix->side; i++) {
            double *packed = tile_memory(matrix, tile_index(i, j)), *part = whole + (i + j * size) * tile;
            if (kind == cudaMemcpyHostToDevice)
                REQUIRE(cudaMemcpy2DAsync(part, pitch, packed, width, width, tile, kind, stream));
            else
                REQUIRE(cudaMemcpy2DAsync(packed, width, part, pitch, width, tile, kind, stream));
        }
}

static double time_when_idle(void)
{
    REQUIRE(cudaStreamSynchronize(stream));
    return now();
}

double entrant_factor(const struct matrix *matrix, size_t way)
{
    heddle_view view = square(whole, matrix->side * matrix->tile, matrix->side * matrix->tile);
    double start = now();
    copy_tiles(matrix, cudaMemcpyHostToDevice);
    double uploaded = time_when_idle();
    cuda_potrf(libraries, &view);
    double factored = time_when_idle();
    copy_tiles(matrix, cudaMemcpyDeviceToHost);
    double end = time_when_idle();
    return way == RESIDENT ? factored - uploaded : end - start;
}

void entrant_stop(void *memory)
{
    libraries_destroy(libraries);
    REQUIRE(cudaFree(whole));
    REQUIRE(cudaFreeHost(memory));
}
