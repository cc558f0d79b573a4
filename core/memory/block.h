/* A block is a box of a buffer in one memory. It knows which of its elements are valid, and what work still uses them.
 * All under the residency lock.
 *
 * The host has one block for all of a buffer, and a GPU has any number, which may overlap. A handle lives in place in
 * the largest that encloses it. What is valid in no block has no contents: it was never written, or was discarded. */
#ifndef CORE_MEMORY_BLOCK_H
#define CORE_MEMORY_BLOCK_H

#include "core/memory/memory.h"

/* Neighbours are merged, unless one is at risk. */
struct valid {
    struct box_node place;
    position risk; /* Another GPU's part in the copy that brings it. If that fails, it never arrived. */
};

/* One GPU's work on a box of a block. */
struct use {
    /* What each task reads comes first, in two cache lines. */
    heddle_view view;
    struct block *block;
    struct gpu *gpu;
    struct data *handle; /* That has the same box, and lives in this block; or NULL. */
    /* The block's `version` when it was last known to have all of the box, and to be the only one that has; and its
     * `layout` when it was chosen. */
    uint64_t complete_at, exclusive_at, chosen_at;
    unsigned pins;   /* Tasks that have reserved it and are not yet issued. */
    unsigned visits; /* By others, since its last work. */
    unsigned lanes;  /* A bit for each on which some may be pending. */
    uint64_t used[LANES], written[LANES];

    struct box_node place;
    uint64_t scribbled_at; /* The `version` when it was last known to have spoilt the host's copy. */
    /* The uses that overlap it, while the block's are those that it had at `met_at`; NULL if they are not listed. */
    uint64_t met_at;
    struct use **neighbours;
};

struct block {
    /* What each task touches comes first. */
    uint64_t version; /* Changes when its values are overwritten elsewhere, or copied to another block. */
    uint64_t layout;  /* Changes when a handle that lives in it might live better in another. */
    unsigned pins, use_count;
    /* Of one from the pool. */
    unsigned inherited_lanes; /* On which the chunk's earlier users may be pending. */
    struct chunk *chunk;
    struct list_node node;
    uint64_t given_up_at;    /* The id of a heddle_data_evict() that no later task has overtaken. */
    uint64_t overwritten_at; /* The id of a task that will write in it, through a handle that it may not know yet. */

    struct box_node place;
    struct memory *memory;
    struct buffer *buffer;
    heddle_view view; /* On a GPU. */
    struct boxes valid, uses;
    size_t swept;              /* How many uses the last sweep left. */
    uint64_t inherited[LANES]; /* How far those earlier users go. */
};

/* A buffer's blocks. */
struct copies {
    bool is_pinned;
    struct block host;
    struct boxes in[]; /* Per memory. */
};

static inline struct copies *copies_of(const struct buffer *buffer)
{
    return atomic_load(&buffer->copies);
}

/* Makes them, if no GPU has used the buffer yet. NULL without memory. */
struct copies *copies_provide(struct memories *memories, struct buffer *buffer);

/* Frees them all, with no care for values. No other GPU may still be using a block. */
void copies_destroy(struct memories *memories, struct buffer *buffer);

/* In a chunk; or if that is NULL, in the memory that the program lent. NULL without memory. */
struct block *block_create(struct memory *memory, struct buffer *buffer, const struct box *box, struct chunk *chunk);
void block_destroy(struct block *block);

/* Has the handles that live in the memory's blocks, as far as those overlap the box, choose again. */
void copies_unsettle(struct copies *copies, int memory, const struct box *box);

static inline heddle_view block_view(const struct block *block, const struct box *box)
{
    const heddle_view whole = block->memory->gpu ? block->view : buffer_host_view(block->buffer);
    return view_of_box(&whole, block->place.box.low, box);
}

/* ---- Validity. A call that returns false had no memory, and may have done some of its work. ---- */

static inline bool valid_is_settled(const struct devices *devices, const struct valid *valid)
{
    return position_has_succeeded(devices, valid->risk);
}

bool block_validate(struct block *block, const struct box *box, position risk);

/* In all blocks but `keeper`, which may be NULL. */
bool copies_invalidate(struct memories *memories, struct buffer *buffer, const struct box *box,
                       const struct block *keeper);

/* Makes it the only block in which the box is valid. */
bool block_take_over(struct block *block, const struct box *box);

/* ---- Work ---- */

/* The last pending work on each stream that something must come after. Zero `count` to start. */
struct hazards {
    int count;
    /* Only for use_find_hazards(), which also tells which work on its GPU's first stream is in the way: bit k of
     * `recent` stands for number `newest` - k. */
    uint64_t newest, recent;
    position at[HEDDLE_MAX_GPUS * LANES];
};

/* Adds the work on the first stream from one number to another to `recent`. */
static inline void hazards_add_recent(struct hazards *hazards, uint64_t from, uint64_t to)
{
    if (to > 0 && hazards->newest - to < 64)
        hazards->recent |= UINT64_MAX << (hazards->newest - to) &
                           (hazards->newest - from < 63 ? (2ULL << (hazards->newest - from)) - 1 : UINT64_MAX);
}

/* Adds what an access to the box must come after. */
void block_find_hazards(struct block *block, const struct box *box, bool writes, struct hazards *hazards);
void use_find_hazards(struct use *use, bool writes, struct hazards *hazards);
void hazards_add_lanes(struct hazards *hazards, const struct gpu *gpu, const uint64_t numbers[LANES]);

/* Orders the stream's next work after them. Returns 0, or one that only the host can wait for, and must. */
position hazards_await(const struct hazards *hazards, struct stream *stream);

/* One on a lane from `first_lane` on, or 0. */
position hazards_from_lane(const struct hazards *hazards, unsigned first_lane);

/* Pending work of any GPU but the block's own, which must end before its memory goes; or 0. */
position block_foreign_work(struct block *block);

/* The record of that GPU's work on exactly that box, made if need be. NULL without memory. */
struct use *use_provide(struct block *block, const struct box *box, struct gpu *gpu);
void use_note(struct use *use, position at, bool writes);

/* Its handle no longer lives there. */
void use_detach(struct use *use);

/* For boxes_take(). */
void use_free(struct box_node *node, void *unused);

#endif
