/* Copies between a GPU and memory that is not pinned, through pinned chunks.
 *
 * One core cannot keep up with the link. So beside the thread that every stager has, helpers join in for as long as
 * cores are idle, and leave after their chunk when a worker wants its core back. */
#ifndef CORE_DEVICE_STAGER_H
#define CORE_DEVICE_STAGER_H

#include "core/device/pinned.h"
#include "core/device/stream.h"

enum { STAGED_COPIES = 256, STAGER_THREADS = 14, CHUNK_BYTES = 2 << 20 };

struct stager_thread {
    struct stager *stager;
    pthread_t thread;
    char *chunks; /* Two, so that the device works on one while the thread works on the other. */
    struct driver_event *events[2];
};

/* The pairs of chunks that the further threads of both of a GPU's stagers borrow. */
struct spare_chunks {
    atomic_size_t staged; /* Bytes, so far. */
    atomic_int count;
    atomic_uint free; /* A bit for each. */
    struct pinned pairs[STAGER_THREADS - 1];
};

struct staged_copy {
    struct copy copy;
    size_t claimed, arrived; /* Bytes. */
    double since;
};

struct stager {
    struct stream *stream; /* Numbers the copies. */
    struct driver_stream *handle;
    atomic_uint bell, helpers_bell;
    atomic_bool is_stopping;
    atomic_int working;    /* Threads that may be touching the program's memory. */
    atomic_size_t backlog; /* Bytes that no thread has claimed. */

    struct pinned pinned; /* The first thread's chunks. */
    bool has_started;
    int thread_count; /* The first thread starts the others. */
    struct stager_thread threads[STAGER_THREADS];

    struct lock lock;
    uint64_t claimed; /* Copies with no byte left to claim. */
    double last_end;
    struct staged_copy copies[STAGED_COPIES];
};

bool stager_open(struct stager *stager, struct stream *stream);
bool stager_start(struct stager *stager);
void stager_close(struct stager *stager);

/* Once its GPU is lost: returns when it will touch no memory again. */
void stager_await_rest(struct stager *stager);

/* Nominal bytes per second, with the threads that have a core and chunks now. */
double stager_bandwidth(const struct gpu *gpu);

/* What must end before there is room for another copy, or 0. By whoever feeds its stream, as is the next. */
position stager_is_full(const struct stager *stager);

/* All that the copy depends on must have ended. Returns its number. */
uint64_t stager_enqueue(struct stager *stager, const struct copy *copy);

#endif
