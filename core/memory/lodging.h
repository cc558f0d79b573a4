/* A handle's copy may lie inside the block of another that encloses it, so that using both copies nothing. The memory
 * that a program lends from a GPU is such a block. Under the residency lock.
 *
 * All handles in one block agree on which pieces are valid. Work on a shared block is ordered by the usage of its
 * pieces, so that disjoint lodgers still run side by side; the block's own usage then sums theirs up for the pool. */
#ifndef CORE_MEMORY_LODGING_H
#define CORE_MEMORY_LODGING_H

#include "core/data/data.h"
#include "core/gpu/gpu.h"

/* A piece's place in one GPU's block. */
struct replica {
    struct cover *cover;
    struct gpu *gpu;
};

static inline struct block *replica_block(struct replica replica)
{
    return replica.cover->data->berths[replica.gpu->index].block;
}

static inline struct usage *replica_usage(struct replica replica)
{
    struct block *block = replica_block(replica);
    return block->is_shared ? &replica.cover->piece->usage[replica.gpu->index] : &block->usage;
}

/* Notes work on a lane that reads the piece, or writes it. */
void replica_use(struct replica replica, unsigned lane, uint64_t number, bool writes);
void replica_validate(struct replica replica, stamp risk);

/* Where a box of the block's buffer starts. */
static inline char *block_address(const struct block *block, const struct box *box)
{
    const struct data *owner = block->data;
    return block->address +
           (box->low[ROWS] - owner->box.low[ROWS] + (box->low[COLUMNS] - owner->box.low[COLUMNS]) * block->stride) *
               owner->buffer->element_size;
}

/* The handle on a GPU; without a block there, it has no pointer. */
static inline heddle_view data_gpu_view(const struct data *data, int gpu)
{
    const struct block *block = data->berths[gpu].block;
    return (heddle_view){block ? block_address(block, &data->box) : NULL, data_rows(data), data_columns(data),
                         block ? block->stride : data_rows(data), data->buffer->element_size};
}

/* The last work on each lane that an access to the handle's block must come after. `room` may be used to hold it. */
const uint64_t *lodging_hazards(const struct data *data, const struct gpu *gpu, bool writes, uint64_t room[LANES]);

/* Another handle's block that encloses this one, or NULL. */
struct block *lodging_find(const struct data *data, const struct gpu *gpu);

/* Moves a handle that has no block into one. False without memory. */
bool lodging_enter(struct data *data, struct gpu *gpu, struct block *block);

/* Gives a new handle on memory that a GPU lent its place there. False without memory. */
bool lodging_enter_home(struct data *data);

/* Drops the handle's copy. If the block is its own, that goes too, with its lodgers' copies. */
void lodging_leave(struct data *data, struct gpu *gpu);

#endif
