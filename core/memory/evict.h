/* Takes copies out of a GPU's pool. */
#ifndef CORE_MEMORY_EVICT_H
#define CORE_MEMORY_EVICT_H

#include "core/memory/fetch.h"

/* Starts to write the handle's block back, and makes it the next victim unless a task after `id` uses it. */
void evict_soon(struct data *data, struct gpu *gpu, uint64_t id);

/* The rest are under the residency lock. */

/* NULL if all copies are in use. */
struct block *evict_choose(struct gpu *gpu);

/* Frees a block, after starting to write back what only GPUs have; or frees all of a handle's, with no such care. */
struct fetch evict_block(struct block *block, struct gpu *gpu);
void evict_unsaved(struct data *data);

/* Whether an issued task still uses the block. A virtual GPU looks for a task's copies only as it runs it, so until
 * then no handle may leave the block. */
bool block_is_computing(const struct block *block, const struct gpu *gpu);

#endif
