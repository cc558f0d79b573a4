/* Gets values to where they are needed. Under the residency lock.
 *
 * Nothing here blocks. A call starts what it can, and says what must happen before it is called again. */
#ifndef CORE_MEMORY_FETCH_H
#define CORE_MEMORY_FETCH_H

#include "core/memory/block.h"

/* Zero if all is in place, or on its way. */
struct fetch {
    heddle_status status; /* HEDDLE_DEVICE_LOST for a value that is gone, or HEDDLE_NO_MEMORY with a message. */
    position awaited;
    struct buffer *unallocated; /* Needs its host memory. The fetch has a reference to it. */
};

static inline bool fetch_is_done(const struct fetch *fetch)
{
    return !fetch->status && !fetch->awaited && !fetch->unallocated;
}

/* Gives the lock, and allocates what the fetch needs. Returns whether to try again at once, with the fetch cleared. */
bool fetch_leave(struct memories *memories, struct fetch *fetch);

/* Starts the copies of what the block lacks of the box, each from its cheapest holder. */
void fetch_box(struct fetch *fetch, struct block *to, const struct box *box);

/* The same for an access that only starts once that and all else in its way have ended, but for what is on the lanes
 * before `first_lane`. The program will not hear of it later if a copy from another GPU fails. */
void fetch_and_await(struct fetch *fetch, struct block *to, const struct box *box, int mode, unsigned first_lane);

/* The GPUs whose loss would mean that some of the box never arrived. */
device_set block_risks(const struct block *block, const struct box *box);

/* Enqueues one copy, as stream work. If it does not, the fetch says why. */
void transfer(struct fetch *fetch, struct block *from, struct block *to, const struct box *box, position risk);

/* Starts to write back what only this block has. Returns whether the block could go now. */
bool evict_write_back(struct fetch *fetch, struct block *block);

/* Frees a block from the pool, if that says so. */
bool evict_block(struct fetch *fetch, struct block *block);

/* The block that the GPU will miss least after that task; NULL if all are in use. */
struct block *evict_choose(struct memory *memory, const struct task *task);

/* Whether a task that is reserved or issued uses it. */
bool block_is_in_use(const struct block *block);

/* Keeps a fetch's bad status as a cause, in words. No lock is needed. */
cause fetch_record_failure(struct memories *memories, heddle_status status, bool is_reported);

#endif
