/* The pipeline's rate, beside each of its stages alone, and beside OpenMP threads that each take a frame all the way.
 */
#include "bench/figures.h"
#include "bench/pipeline/lane.h"
#include "examples/common/example.h"
#include "examples/pipeline/pipeline.h"

#include <stdlib.h>

enum { CORRUPT_EVERY = 100, DEVICE_LANES = 4 };
enum stage { RECEIVE = 1, DECODE = 2, DEVICE = 4, ALL = 7 };

static struct format format = {.side = 1024, .radius = 8};
static size_t frames = 4000;
static struct camera *camera;
static const struct lane_kind *kind = &cpu_lanes;

static void report(const char *way, double start)
{
    report_point("frames a second", (double)frames / (now() - start), (double)format.radius, way);
}

/* There is one camera, so one thread at a time reads it. */
static void time_plainly(const char *way, enum stage stages, int threads)
{
    size_t counted[SCENES] = {0};
    bin histogram[BINS] = {0};
    double start = 0;
#pragma omp parallel num_threads(threads) reduction(+ : counted, histogram)
    {
        struct lane lane = kind->open(format);
        uint8_t *memory = allocate(pixel_count(format) + GAP + CHECKSUM_BYTES, 1), *packet = memory + GAP;
        camera_read(camera, 0, packet);
        decode(format, packet, lane.pixels);
#pragma omp barrier
#pragma omp single
        start = now();
#pragma omp for schedule(dynamic)
        for (size_t frame = 0; frame < frames; frame++) {
            if (stages & RECEIVE) {
#pragma omp critical
                camera_read(camera, frame, packet);
            }
            if ((stages & DECODE && !decode(format, packet, lane.pixels)) || !(stages & DEVICE))
                continue;
            kind->run(&lane, format);
            counted[stages & RECEIVE ? frame % SCENES : 0]++;
        }
#pragma omp single
        report(way, start);
        kind->close(&lane, histogram);
        free(memory);
    }
    camera_check(camera, counted, histogram);
}

/* As the pipeline's camera does, it writes to memory that no cache still holds. */
static void time_receiving(void)
{
    size_t size = pixel_count(format) + CHECKSUM_BYTES;
    uint8_t *packets = allocate(FRAMES_IN_FLIGHT, size);
    double start = 0;
    for (size_t frame = 0; frame < frames + FRAMES_IN_FLIGHT; frame++) {
        start = frame == FRAMES_IN_FLIGHT ? now() : start;
        camera_read(camera, frame, packets + frame % FRAMES_IN_FLIGHT * size);
    }
    report("receiving alone", start);
    free(packets);
}

int main(int argc, char **argv)
{
    const struct program_option options[] = {
        {"frames", &frames, NULL}, {"side", &format.side, NULL}, {"radius", &format.radius, NULL}, {0}};
    parse_options(argc, argv, "[--frames N] [--side PIXELS] [--radius PIXELS]", options, NULL);
    camera = camera_open(format, CORRUPT_EVERY);
    heddle_runtime *runtime = start_runtime(NULL);
    int cpus = heddle_worker_count(runtime, HEDDLE_CPU);
    heddle_worker_info gpu = {0};
    if (heddle_worker_describe(heddle_worker_at(runtime, HEDDLE_GPU, 0), &gpu) == HEDDLE_OK && !gpu.is_virtual)
        kind = IF_CUDA(&cuda_lanes);
    for (int pass = 0; pass < 2; pass++) { /* The first warms up. */
        struct pipeline *pipeline = pipeline_create(runtime, camera, format);
        double start = now();
        for (size_t frame = 0; frame < (pass ? frames : frames / 10); frame++)
            pipeline_feed(pipeline, frame, false);
        pipeline_finish(pipeline);
        if (pass)
            report("heddle", start);
    }
    check(heddle_stop(runtime));

    time_plainly("openmp", ALL, (int)usable_cores());
    time_receiving();
    time_plainly("decoding alone", DECODE, cpus);
    time_plainly("blur and count alone", DEVICE, kind == &cpu_lanes ? cpus : DEVICE_LANES);
    camera_close(camera);
    return 0;
}
