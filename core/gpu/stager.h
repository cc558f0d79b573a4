/* Copies between a GPU and memory that is not pinned, through pinned chunks, on a thread of its own. */
#ifndef CORE_GPU_STAGER_H
#define CORE_GPU_STAGER_H

#include "core/gpu/stream.h"

enum { STAGED_COPIES = 256 };

struct stager {
    struct stream *stream; /* Numbers the copies. */
    struct driver_stream *handle;
    struct driver_event *events[2];
    char *chunks; /* Two, so that the device works on one while the thread works on the other. */
    pthread_t thread;
    bool has_thread;
    atomic_uint bell;
    atomic_bool is_stopping;
    struct lock busy; /* Held while it touches the program's memory. */
    struct copy copies[STAGED_COPIES];
};

/* `chunks` is STAGER_BYTES of pinned memory. */
enum { STAGER_BYTES = 2 << 20 };
bool stager_open(struct stager *stager, struct stream *stream, char *chunks);
bool stager_start(struct stager *stager);
void stager_close(struct stager *stager);

/* What must end before there is room for another copy, or 0. Under the residency lock, as is the next. */
stamp stager_is_full(const struct stager *stager);

/* All that the copy depends on must have ended. Returns its number. */
uint64_t stager_enqueue(struct stager *stager, const struct copy *copy);

#endif
