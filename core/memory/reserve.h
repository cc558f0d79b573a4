/* A task reserves all the GPU memory that it needs, or none. The GPU's worker only, under the residency lock. */
#ifndef CORE_MEMORY_RESERVE_H
#define CORE_MEMORY_RESERVE_H

#include "core/gpu/gpu.h"

enum reservation {
    RESERVED,
    RESERVE_LATER, /* When work that is already reserved or issued has got further. */
    RESERVE_NEVER  /* Not even on the empty GPU: another process has the memory. */
};

enum reservation reserve(struct task *task, struct gpu *gpu);

/* A block for pool_give(), if there is room now or eviction can make some; else NULL. */
struct block *reserve_block(struct gpu *gpu, size_t bytes);

/* Lets the task's copies be evicted again. Its scratch goes back separately, once the device is done with it. */
void reserve_unpin(const struct task *task, struct gpu *gpu);
void reserve_free_scratch(const struct task *task, struct gpu *gpu);

#endif
