/* A lane on a bare stream. */
#include "bench/pipeline/lane.h"
#include "examples/common/program.h"

#include <cuda_runtime_api.h>

static struct lane open_lane(struct format format)
{
    struct lane lane;
    REQUIRE(cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking));
    REQUIRE(cudaMallocHost((void **)&lane.pixels, pixel_count(format)));
    REQUIRE(cudaMalloc((void **)&lane.uploaded, 2 * pixel_count(format)));
    REQUIRE(cudaMalloc((void **)&lane.histogram, sizeof(bin[BINS])));
    REQUIRE(cudaMemsetAsync(lane.histogram, 0, sizeof(bin[BINS]), lane.stream));
    lane.smooth = lane.uploaded + pixel_count(format);
    return lane;
}

static void run(const struct lane *lane, struct format format)
{
    REQUIRE(cudaMemcpyAsync(lane->uploaded, lane->pixels, pixel_count(format), cudaMemcpyHostToDevice, lane->stream));
    REQUIRE(blur_on_stream(lane->stream, format, lane->uploaded, lane->smooth));
    REQUIRE(count_on_stream(lane->stream, format, lane->smooth, lane->histogram));
    REQUIRE(cudaStreamSynchronize(lane->stream));
}

static void close_lane(const struct lane *lane, bin histogram[BINS])
{
    REQUIRE(cudaStreamSynchronize(lane->stream));
    REQUIRE(cudaMemcpy(histogram, lane->histogram, sizeof(bin[BINS]), cudaMemcpyDeviceToHost));
    REQUIRE(cudaFreeHost(lane->pixels) || cudaFree(lane->uploaded) || cudaFree(lane->histogram) ||
            cudaStreamDestroy(lane->stream));
}

const struct lane_kind cuda_lanes = {open_lane, run, close_lane};
