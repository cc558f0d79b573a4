/* Which memories hold each piece's value, and getting it to where it is needed.
 *
 * Nothing here blocks. A call starts what it can, and names one stamp to wait for before it is called again. */
#ifndef CORE_MEMORY_RESIDENCY_H
#define CORE_MEMORY_RESIDENCY_H

#include "core/memory/transfer.h"

/* Zero if all is in place. */
struct fetch {
    heddle_status status; /* HEDDLE_DEVICE_LOST for a value that is gone, or HEDDLE_NO_MEMORY. */
    stamp awaited;
};

/* Brings a ready task's data to the host. Once it is there, begins the task and makes the host the only holder of what
 * it writes; HEDDLE_CANCELLED if it is too late for that. `worker` is NULL for an acquire. */
struct fetch residency_claim_host(struct task *task, const heddle_worker *worker);

/* Start copies to the host, without waiting for their arrival. */
void residency_prefetch_host(const struct task *task);
stamp residency_send_to_host(struct data *data, struct piece *piece);

/* Brings a value to the host for whoever holds the data in the order, to read it there. */
struct fetch residency_read_on_host(struct data *data);

/* Readies a handle for being freed. The status counts only once nothing is awaited. */
struct fetch residency_retreat(struct data *data);

/* For data at home on a GPU: readies it there for the program's stream; and notes that stream's work, which ends `at`.
 */
struct fetch residency_hand_out(struct data *data, int mode);
void residency_hand_in(struct data *data, int mode, stamp at);

void residency_discard(struct data *data);
void residency_give_up(struct data *data, struct gpu *gpu, uint64_t id);

/* With the order lock held. */
bool residency_is_valid(struct data *data, int gpu);

/* What would have to be copied for the task to run in that memory. */
struct shortfall {
    size_t bytes;
    double seconds;
};
struct shortfall residency_shortfall(const struct task *task, int gpu);

/* Keeps a fetch's bad status as a cause, in words. */
cause residency_record_failure(heddle_runtime *runtime, heddle_status status, bool is_reported);

/* The rest are under the residency lock. */

/* Starts the copies for a task that has reserved its memory on the GPU. */
struct fetch residency_fetch(const struct task *task, struct gpu *gpu);

/* After a fetch that found all in place: orders the stream behind everything that the task must follow. */
stamp residency_await(const struct task *task, struct stream *stream);

/* The number of the last direct copy from the host that the task needs. */
uint64_t residency_last_upload(const struct task *task, const struct gpu *gpu);

/* The task will end with work `number`, which is about to be enqueued. Returns the GPUs whose loss would mean that its
 * inputs never arrived. */
device_set residency_commit(const struct task *task, struct stream *stream, uint64_t number);

/* Frees a block, after starting to write back what only GPUs have; or frees all of a handle's, with no such care. */
struct fetch residency_evict(struct block *block, struct gpu *gpu);
void residency_forget(struct data *data);

#endif
