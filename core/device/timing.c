/* Turns pairs of device events into times on the graph's clock, and those into samples. */
#include "core/device/timing.h"

#include "core/models/models.h"

#include <math.h>
#include <stdlib.h>

/* Drivers give intervals as floats, so the event that they are measured from must stay recent. */
#define BASE_LIFETIME_SECONDS 2.0

/* The GPU's clock is read against the host's this often at most, until it is known within so many seconds. */
enum { CLOCK_READINGS = 9 };
#define CLOCK_TOLERANCE_SECONDS 5e-6

static void file_under(struct stream *stream, struct list *list, struct timing *timing)
{
    lock_take(&stream->lock);
    list_append(list, &timing->node);
    lock_give(&stream->lock);
}

static bool record(struct stream *stream, struct driver_event **event)
{
    struct gpu *gpu = stream->gpu;
    return !gpu_is_lost(gpu) && (*event || gpu_did(gpu, gpu->driver->event_create(gpu->device, true, event))) &&
           gpu_did(gpu, gpu->driver->record(gpu->device, stream->handle, *event));
}

struct timing *timing_begin(struct stream *stream)
{
    lock_take(&stream->lock);
    struct timing *timing = CONTAINER(stream->spare_timings.last, struct timing, node);
    if (timing)
        list_remove(&stream->spare_timings, &timing->node);
    lock_give(&stream->lock);
    if (timing || (timing = calloc(1, sizeof *timing))) {
        *timing = (struct timing){
            .start = timing->start, .end = timing->end, .number = peek(&stream->issued) + 1, .stream = stream};
        timing->called_at = graph_observed_now(stream->gpu->devices->graph);
        record(stream, &timing->start);
    }
    return timing;
}

void timing_end(struct stream *stream, struct timing *timing)
{
    bool is_recorded = record(stream, &timing->end);
    timing->call_seconds = graph_observed_now(stream->gpu->devices->graph) - timing->called_at;
    file_under(stream, is_recorded ? &stream->timings : &stream->spare_timings, timing);
}

/* The host sees an event some time after it happened, so the reading that puts the base earliest is the best. */
static bool read_clock(struct gpu *gpu, struct driver_event **event)
{
    if (!record(&gpu->streams[0], event) || !gpu_did(gpu, gpu->driver->synchronize(gpu->device, *event)))
        return false;
    double seen_at = graph_now(gpu->devices->graph), since_base = 0;
    if (*event != gpu->base_event &&
        !gpu_did(gpu, gpu->driver->elapsed(gpu->device, gpu->base_event, *event, &since_base)))
        return false;
    gpu->base_time = fmin(gpu->base_time, seen_at - since_base);
    return true;
}

bool timing_open(struct gpu *gpu)
{
    double asked_at = graph_now(gpu->devices->graph);
    gpu->base_time = INFINITY;
    struct driver_event *later = NULL;
    bool is_read = read_clock(gpu, &gpu->base_event);
    for (int i = 1; is_read && i < CLOCK_READINGS && gpu->base_time - asked_at > CLOCK_TOLERANCE_SECONDS; i++)
        is_read = read_clock(gpu, &later);
    if (later)
        gpu->driver->event_destroy(gpu->device, later);
    return is_read;
}

static bool read_times(struct gpu *gpu, struct timing *timing)
{
    double length, since_base;
    if (!gpu_did(gpu, gpu->driver->elapsed(gpu->device, timing->start, timing->end, &length)) ||
        !gpu_did(gpu, gpu->driver->elapsed(gpu->device, gpu->base_event, timing->end, &since_base)))
        return false;
    timing->ended_at = gpu->base_time + since_base;
    timing->started_at = timing->ended_at - length;
    if (since_base > BASE_LIFETIME_SECONDS) {
        struct driver_event *old = gpu->base_event;
        gpu->base_event = timing->end;
        gpu->base_time = timing->ended_at;
        timing->end = old;
    }
    return true;
}

/* Kernels on several streams share the GPU, and each would seem to take as long as all together. So a task is charged
 * only from the last end of another. Streams are polled in bursts, so it pays more if that end is not yet known. */
static double charge(const struct gpu *gpu, const struct timing *timing)
{
    double from = timing->started_at;
    for (int i = 0; i < RECENT_ENDS; i++)
        if (gpu->recent_ends[i] > from && gpu->recent_ends[i] < timing->ended_at)
            from = gpu->recent_ends[i];
    return timing->ended_at - from;
}

static void report(struct gpu *gpu, struct timing *timing)
{
    timing->charge = charge(gpu, timing);
    OBSERVE(gpu->devices->graph->observer, timed, timing);
    if (!timing->launch) {
        models_observe_copy(gpu->devices->models, timing->from + 1, timing->to + 1, timing->bytes,
                            timing->ended_at - timing->started_at);
        return;
    }
    timing->report(timing);
    gpu->recent_ends[gpu->recent_end_count++ % RECENT_ENDS] = timing->ended_at;
}

/* The stream's next timing that has ended, with its times read. */
static struct timing *take_ended(struct stream *stream, uint64_t reached)
{
    if (reached <= peek(&stream->ended))
        return NULL;
    lock_take(&stream->lock);
    struct timing *timing = CONTAINER(stream->timings.first, struct timing, node);
    if (timing && timing->number <= reached)
        list_remove(&stream->timings, &timing->node);
    else
        timing = NULL;
    lock_give(&stream->lock);
    if (!timing || read_times(stream->gpu, timing))
        return timing;
    file_under(stream, &stream->spare_timings, timing);
    return NULL;
}

void timings_collect(struct gpu *gpu, const uint64_t reached[LANES])
{
    struct timing *heads[LANE_STAGED_IN];
    for (int lane = 0; lane < LANE_STAGED_IN; lane++)
        heads[lane] = take_ended(&gpu->streams[lane], reached[lane]);
    for (;;) { /* In the order in which they ended. */
        int first = -1;
        for (int lane = 0; lane < LANE_STAGED_IN; lane++)
            if (heads[lane] && (first < 0 || heads[lane]->ended_at < heads[first]->ended_at))
                first = lane;
        if (first < 0)
            return;
        struct stream *stream = &gpu->streams[first];
        report(gpu, heads[first]);
        file_under(stream, &stream->spare_timings, heads[first]);
        heads[first] = take_ended(stream, reached[first]);
    }
}

void timings_destroy(struct stream *stream)
{
    struct list *lists[] = {&stream->timings, &stream->spare_timings};
    for (int i = 0; i < 2; i++)
        LIST_EACH (struct timing, timing, lists[i], node) {
            if (timing->start)
                stream->gpu->driver->event_destroy(stream->gpu->device, timing->start);
            if (timing->end)
                stream->gpu->driver->event_destroy(stream->gpu->device, timing->end);
            free(timing);
        }
}
