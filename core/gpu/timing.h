/* Times a sample of tasks and copies with device events, for the models. */
#ifndef CORE_GPU_TIMING_H
#define CORE_GPU_TIMING_H

#include "core/gpu/gpu.h"

struct timing {
    struct list_node node;
    struct driver_event *start, *end;
    uint64_t number;
    double started_at, ended_at;    /* By the runtime's clock. */
    double called_at, call_seconds; /* The host's side, while tracing. */
    /* What was timed: a task, which is still pending when this is collected, or else a copy. */
    const struct task *task;
    int from, to;
    size_t bytes;
};

/* Sets the GPU's clock against the runtime's. */
bool timing_open(struct gpu *gpu);

/* Around one piece of work, by whoever feeds the stream, after its waits and before its tick. NULL if it cannot be
 * timed. */
struct timing *timing_begin(struct stream *stream);
void timing_end(struct stream *stream, struct timing *timing);

/* A batch's tasks share its time by their `work`. The sum is 0 unless all state some, and then they share evenly. */
double batch_work(const struct flight *first);
double batch_share(const struct flight *first, int member, double work);

/* Tells the models of all work up to `reached[lane]`. The GPU's worker only. */
void timings_collect(struct gpu *gpu, const uint64_t reached[LANES]);
void timings_destroy(struct stream *stream);

#endif
