/* A pipeline that can run for days: it survives corrupt frames, drops those it has no room for, and stays one size. */
#include "examples/common/example.h"
#include "examples/pipeline/pipeline.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

static void report_progress(heddle_runtime *runtime, size_t frame)
{
    heddle_counters counters;
    struct rusage usage;
    check(heddle_counters_read(runtime, &counters));
    getrusage(RUSAGE_SELF, &usage);
    printf("frame %zu: %" PRIu64 " tasks pending, %" PRIu64 " failed, %" PRIu64 " refused; %" PRIu64
           " buffers; %ld KiB at the peak\n",
           frame, counters.pending, counters.failed, counters.refused, counters.buffers, usage.ru_maxrss);
}

int main(int argc, char **argv)
{
    struct format format = {.side = 1024, .radius = 2};
    size_t frames = 1000, corrupt_every = 100, rate = 0;
    const struct program_option options[] = {{"frames", &frames, NULL},
                                             {"side", &format.side, NULL},
                                             {"radius", &format.radius, NULL},
                                             {"corrupt-every", &corrupt_every, NULL},
                                             {"rate", &rate, NULL},
                                             {0}};
    parse_options(argc, argv,
                  "[--frames N] [--side PIXELS] [--radius PIXELS] [--corrupt-every N] [--rate FRAMES_A_SECOND]",
                  options, NULL);
    struct camera *camera = camera_open(format, corrupt_every);
    /* A camera that keeps its own pace must meet a full window before it meets a full slot, which it would wait for. */
    heddle_runtime *runtime = start_runtime(&(heddle_config){.pending_window = rate ? FRAMES_IN_FLIGHT : 0});
    struct pipeline *pipeline = pipeline_create(runtime, camera, format);

    double start = now();
    for (size_t frame = 0; frame < frames; frame++) {
        double early = rate ? start + (double)frame / (double)rate - now() : 0;
        if (early > 0)
            usleep((useconds_t)(early * 1e6));
        pipeline_feed(pipeline, frame, rate > 0);
        if ((frame + 1) % ((frames + 4) / 5) == 0)
            report_progress(runtime, frame + 1);
    }
    struct tally tally = pipeline_finish(pipeline);
    printf("rate: %.0f frames a second\ncorrupt: %zu\ndropped: %zu\ncounted: %zu, and the histogram is exact\n",
           (double)(frames - tally.dropped) / (now() - start), tally.corrupt, tally.dropped,
           frames - tally.corrupt - tally.dropped);
    report_devices(runtime);
    check(heddle_stop(runtime));
    camera_close(camera);
    return 0;
}
