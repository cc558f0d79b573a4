/* Streams, and stamps: positions on them. Work is numbered as it is enqueued, and events are recorded only where
 * needed.
 *
 * A compute stream is fed by its GPU's worker, and the others by whoever holds the residency lock. */
#ifndef CORE_GPU_STREAM_H
#define CORE_GPU_STREAM_H

#include "core/graph/agent.h"

/* A GPU's streams. A stager's is a host thread, so devices cannot wait for it, nor it for them. */
enum lane {
    COMPUTE_STREAMS = 4,
    LANE_IN = COMPUTE_STREAMS,
    LANE_OUT,
    LANE_PEER_IN,  /* Copies from GPUs, this one included. */
    LANE_PEER_OUT, /* Only waits for other GPUs' copies from this one, so that all of a block's stamps are local. */
    LANE_PROGRAM,  /* Stands for the program's own streams. */
    LANE_STAGED_IN,
    LANE_STAGED_OUT,
    LANES
};

enum { LANE_BITS = 4, STREAM_BITS = 10, MARKS = 64 };

/* An event, and the work that it comes after. */
struct mark {
    struct driver_event *event;
    uint64_t number;
};

struct stream {
    struct gpu *gpu;
    struct driver_stream *handle; /* NULL for a stager's. */
    unsigned index;               /* The low bits of its stamps. */

    /* Whoever feeds it. */
    uint64_t *waited; /* For each stream, how far this one has been made to wait. */
    atomic_uint_least64_t issued;

    /* Its GPU's worker. Work past `trusted` ended only in that the GPU was lost. */
    atomic_uint_least64_t ended, trusted;

    struct lock lock;
    atomic_uint_least64_t marked, polled; /* The numbers of the newest mark, and of the last that has happened. */
    atomic_uint first_mark, end_mark;
    struct mark marks[MARKS];
    struct list parked; /* Tasks, by `awaited`. */
    struct list timings, spare_timings;
};

static inline stamp stream_stamp(const struct stream *stream, uint64_t number)
{
    return number ? number << STREAM_BITS | stream->index : 0;
}

static inline uint64_t stamp_number(stamp at)
{
    return at >> STREAM_BITS;
}

static inline int stamp_gpu(stamp at)
{
    return (int)(at % (1 << STREAM_BITS) >> LANE_BITS);
}

static inline unsigned stamp_lane(stamp at)
{
    return at % (1 << LANE_BITS);
}

/* Counts the work that was just enqueued, and returns its number. */
static inline uint64_t stream_tick(struct stream *stream)
{
    uint64_t number = peek(&stream->issued) + 1;
    publish(&stream->issued, number);
    return number;
}

static inline bool stream_is_busy(const struct stream *stream)
{
    return atomic_load(&stream->ended) < atomic_load(&stream->issued);
}

bool stream_open(struct stream *stream, struct gpu *gpu, enum lane lane, int most_gpus);
void stream_close(struct stream *stream);

/* Records an event after all that is on the stream, unless there is one. Any thread. */
void stream_mark(struct stream *stream);

/* Counts the work so far on another stream of the GPU as this one's next. It must come after all of this one's. */
stamp stream_mark_other(struct stream *stream, struct driver_stream *other);

/* Orders the stream's next work after `at`. Returns 0; or `at` if only the host can wait for it, and must. */
stamp stream_wait(struct stream *stream, stamp at);

/* The same for any stream of the GPU, and a stamp that is no stager's. `waited` gets how far it now waits. */
stamp stream_hold(struct gpu *gpu, struct driver_stream *handle, stamp at, uint64_t *waited);

/* How far the device is now known to have got. The GPU's worker only. */
uint64_t stream_poll(struct stream *stream);

/* Makes that known, and puts the tasks that were parked for it on the agent's list. */
void stream_advance(struct stream *stream, uint64_t ended, struct agent *agent);

/* Returns false if `at` is 0. Otherwise the task is no longer the caller's: it takes its next step when `at` has ended.
 */
bool stream_park(struct agent *agent, struct task *task, stamp at);

#endif
