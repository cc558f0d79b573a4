/* A GPU's memory: regions from the driver, grown on demand up to a budget, and cut into blocks. Under the residency
 * lock.
 *
 * A free block keeps the stamps of its last users, so it can be handed out again before they have ended. */
#ifndef CORE_MEMORY_POOL_H
#define CORE_MEMORY_POOL_H

#include "core/gpu/stream.h"

enum { POOL_ALIGNMENT = 256, POOL_BINS = 64 };

/* On each of a GPU's streams, the last work that used some memory, and the last that wrote it. */
struct usage {
    uint64_t used[LANES], written[LANES];
};

/* What an access must come after. */
static inline const uint64_t *usage_before(const struct usage *usage, bool writes)
{
    return writes ? usage->used : usage->written;
}

struct block {
    char *address;
    size_t size;
    struct block *left, *right; /* In its region. */
    struct list_node node;      /* In a bin, or in `copies`. */
    bool is_free;

    struct data *data;    /* Whose copy it is; NULL for scratch. */
    size_t stride;        /* In elements. */
    bool is_home;         /* The program's memory, which is in no pool. */
    bool is_shared;       /* It has had lodgers, so its pieces' usage orders its users: see lodging.h. */
    struct list lodgers;  /* Most recently used last. */
    unsigned pins;        /* Tasks that have reserved it and are not yet issued. */
    uint64_t given_up_at; /* The id of a heddle_data_evict() that no later task has overtaken. */
    struct usage usage;
};

struct pool {
    size_t budget;
    atomic_size_t size;   /* Taken from the driver. */
    double refused_until; /* The driver had no more, so it is not asked for a while. */
    struct list bins[POOL_BINS];
    struct list copies; /* Least recently used first. */
};

/* A total, plus what `bytes` take in a pool. It saturates. */
static inline size_t pool_add_size(size_t total, size_t bytes)
{
    bytes = (bytes + POOL_ALIGNMENT - 1) / POOL_ALIGNMENT * POOL_ALIGNMENT;
    return __builtin_add_overflow(total, bytes, &total) ? SIZE_MAX : total;
}

/* NULL if no free block is large enough. */
struct block *pool_take(struct pool *pool, size_t bytes);
void pool_give(struct pool *pool, struct block *block);

/* Adds a region with room for `bytes`, if the budget and the driver allow. */
bool pool_grow(struct gpu *gpu, size_t bytes);

/* Gives the driver every region that is wholly free, and that no work uses or, if `is_drained`, can. */
void pool_release(struct gpu *gpu, bool is_drained);

#endif
