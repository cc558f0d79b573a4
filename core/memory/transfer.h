/* Copies of one piece, as stream work, ordered against all else that uses either end. Under the residency lock.
 *
 * Each returns 0 if the copy is enqueued; or what the host must see end before it tries again. */
#ifndef CORE_MEMORY_TRANSFER_H
#define CORE_MEMORY_TRANSFER_H

#include "core/memory/lodging.h"

stamp transfer_in(struct replica to);
stamp transfer_out(struct replica from);
stamp transfer_across(struct replica from, struct replica to);

/* Orders the stream after the work that `numbers`, a usage's `used` or `written`, names on its GPU. */
stamp transfer_await(struct stream *stream, struct gpu *gpu, const uint64_t numbers[LANES]);

/* What has gone over one link. */
struct traffic {
    atomic_uint_least64_t copies, bytes;
};

static inline struct traffic *link_traffic(const heddle_runtime *runtime, int from, int to)
{
    return &runtime->traffic[(from + 1) * (runtime->gpu_count + 1) + to + 1];
}

/* The link's figures, measured if they have been. No lock is needed. */
heddle_link_info link_describe(heddle_runtime *runtime, int from, int to);

/* Predicted seconds for some of a buffer's bytes. */
double transfer_time(heddle_runtime *runtime, struct buffer *buffer, int from, int to, size_t bytes);

#endif
