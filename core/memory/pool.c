/* Free blocks are binned by the power of two of their size, and merge with free neighbours. */
#include "core/gpu/gpu.h"
#include "core/memory/host.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_REGION_BYTES ((size_t)32 << 20)
#define REFUSAL_SECONDS 0.5

enum { TRIES_PER_BIN = 16 };

static int bin_of(size_t size)
{
    return 63 - __builtin_clzll(size);
}

static void add_to_bin(struct pool *pool, struct block *block)
{
    block->is_free = true;
    list_append(&pool->bins[bin_of(block->size)], &block->node);
}

static void remove_from_bin(struct pool *pool, struct block *block)
{
    block->is_free = false;
    list_remove(&pool->bins[bin_of(block->size)], &block->node);
}

/* Without memory for the rest's header, the block stays larger than it need be. */
static void trim(struct pool *pool, struct block *block, size_t size)
{
    struct block *rest = block->size > size ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = *block;
    rest->address += size;
    rest->size -= size;
    rest->left = block;
    if (rest->right)
        rest->right->left = rest;
    block->right = rest;
    block->size = size;
    add_to_bin(pool, rest);
}

static struct block *find_free(struct pool *pool, size_t size)
{
    for (int bin = bin_of(size); bin < POOL_BINS; bin++) {
        int tries = 0;
        LIST_EACH (struct block, block, &pool->bins[bin], node) {
            if (block->size >= size)
                return block;
            if (++tries == TRIES_PER_BIN)
                break;
        }
        struct block *newest = CONTAINER(pool->bins[bin].last, struct block, node);
        if (newest && newest->size >= size)
            return newest;
    }
    return NULL;
}

struct block *pool_take(struct pool *pool, size_t bytes)
{
    size_t size = pool_add_size(0, bytes);
    struct block *block = find_free(pool, size);
    if (block) {
        remove_from_bin(pool, block);
        trim(pool, block, size);
    }
    return block;
}

static struct block *merge(struct block *left, struct block *right)
{
    left->size += right->size;
    left->right = right->right;
    if (left->right)
        left->right->left = left;
    for (int lane = 0; lane < LANES; lane++)
        left->usage.used[lane] =
            left->usage.used[lane] > right->usage.used[lane] ? left->usage.used[lane] : right->usage.used[lane];
    free(right);
    return left;
}

void pool_give(struct pool *pool, struct block *block)
{
    block->data = NULL;
    block->is_shared = false;
    block->given_up_at = 0;
    memset(block->usage.written, 0, sizeof block->usage.written);
    if (block->right && block->right->is_free) {
        remove_from_bin(pool, block->right);
        merge(block, block->right);
    }
    if (block->left && block->left->is_free) {
        remove_from_bin(pool, block->left);
        block = merge(block->left, block);
    }
    add_to_bin(pool, block);
}

static enum driver_status take_region(struct gpu *gpu, size_t bytes, void **address)
{
    if (!gpu->runtime->config.allocator.allocate)
        return gpu->driver->allocate(gpu->device, bytes, address);
    return (*address = allocator_take(gpu->runtime, gpu->index, bytes)) ? DRIVER_OK : DRIVER_NO_MEMORY;
}

bool pool_grow(struct gpu *gpu, size_t bytes)
{
    struct pool *pool = &gpu->pool;
    size_t least = pool_add_size(0, bytes), taken = peek(&pool->size), room = pool->budget - taken;
    if (room < least || gpu_is_lost(gpu) || runtime_now(gpu->runtime) < pool->refused_until)
        return false;
    /* A whole number of blocks like this one, since more of its kind are likely to come. */
    size_t size = taken / 2 > FIRST_REGION_BYTES ? taken / 2 : FIRST_REGION_BYTES;
    size = size >= room ? room : size > least ? size / least * least : least;

    struct block *block = calloc(1, sizeof *block);
    if (!block)
        return false;
    void *address = NULL;
    enum driver_status status;
    while ((status = take_region(gpu, size, &address)) == DRIVER_NO_MEMORY && size > least)
        size = size / 2 > least ? size / 2 / least * least : least;
    if (status == DRIVER_NO_MEMORY || !gpu_did(gpu, status)) {
        pool->refused_until = runtime_now(gpu->runtime) + REFUSAL_SECONDS;
        free(block);
        return false;
    }
    block->address = address;
    block->size = size;
    poke(&pool->size, taken + size);
    add_to_bin(pool, block);
    return true;
}

static bool is_in_use(const struct block *block, const struct gpu *gpu)
{
    for (int lane = 0; lane < LANES; lane++)
        if (block->usage.used[lane] > atomic_load(&gpu->streams[lane].ended))
            return true;
    return false;
}

void pool_release(struct gpu *gpu, bool is_drained)
{
    const heddle_allocator *allocator = &gpu->runtime->config.allocator;
    struct pool *pool = &gpu->pool;
    for (int bin = 0; bin < POOL_BINS; bin++)
        LIST_EACH (struct block, block, &pool->bins[bin], node) {
            if (block->left || block->right || (!is_drained && is_in_use(block, gpu)))
                continue;
            remove_from_bin(pool, block);
            if (allocator->free)
                allocator->free(gpu->index, block->address, block->size, allocator->context);
            else
                gpu->driver->free(gpu->device, block->address, block->size);
            poke(&pool->size, peek(&pool->size) - block->size);
            free(block);
        }
    pool->refused_until = 0;
}
