/* Chooses the copy that a GPU will miss least, and writes back what only GPUs have. */
#include "core/memory/evict.h"

#include "core/memory/validity.h"

/* Eviction weighs this many of the least recently used copies, so that it takes bounded time. */
enum { CANDIDATES = 256, LODGERS_WEIGHED = 16 };

bool block_is_computing(const struct block *block, const struct gpu *gpu)
{
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        if (block->usage.used[lane] > atomic_load(&gpu->streams[lane].ended))
            return true;
    return false;
}

/* The higher, the better to evict. */
static uint64_t dispensability(const struct block *block, const struct gpu *gpu)
{
    const struct data *data = block->data;
    uint64_t next_use = peek(&data->next_use);
    struct list_node *node = block->lodgers.last;
    for (int i = 0; node && i < LODGERS_WEIGHED; node = node->previous, i++) {
        uint64_t lodgers_use = peek(&CONTAINER(node, struct berth, of_block)->data->next_use);
        next_use = lodgers_use < next_use ? lodgers_use : next_use;
    }
    bool is_stale = data->piece_count == 1 && !(data->covers->valid & device_bit(gpu->index));
    if (is_stale || (block->given_up_at && next_use > block->given_up_at))
        return UINT64_MAX;
    if (gpu->runtime->config.eviction == HEDDLE_EVICT_LRU)
        return 1;
    return next_use == NO_NEXT_USE ? UINT64_MAX - 1 : next_use;
}

/* A copy that a kernel still uses is no victim: the copy into its place could not overlap with that kernel. */
struct block *evict_choose(struct gpu *gpu)
{
    struct block *victim = NULL;
    uint64_t best = 0;
    int candidates = 0;
    LIST_EACH (struct block, block, &gpu->pool.copies, node) {
        if (block->pins || block_is_computing(block, gpu))
            continue;
        uint64_t score = dispensability(block, gpu);
        if (!victim || score > best) {
            victim = block;
            best = score;
        }
        if (best == UINT64_MAX || ++candidates == CANDIDATES)
            break;
    }
    return victim;
}

static struct fetch write_back(struct data *data, const struct gpu *gpu)
{
    struct fetch fetch = {0};
    EACH_COVER (cover, data)
        if (gpu_has(gpu->runtime, cover, gpu->index) && !data->buffer->is_leaving)
            fetch_piece_to_host(&fetch, cover);
    return fetch;
}

struct fetch evict_block(struct block *block, struct gpu *gpu)
{
    struct fetch fetch = write_back(block->data, gpu);
    if (!fetch.status && !fetch.awaited) {
        lodging_leave(block->data, gpu);
        atomic_fetch_add(&gpu->evictions, 1);
    }
    return fetch;
}

void evict_soon(struct data *data, struct gpu *gpu, uint64_t id)
{
    lock_take(&gpu->runtime->residency);
    struct block *block = data->berths[gpu->index].block;
    if (block && block->data == data && !block->is_home) {
        write_back(data, gpu);
        block->given_up_at = id;
        list_remove(&gpu->pool.copies, &block->node);
        list_insert_after(&gpu->pool.copies, NULL, &block->node);
    }
    lock_give(&gpu->runtime->residency);
}

void evict_unsaved(struct data *data)
{
    for (int gpu = 0; data->berths && gpu < data->slot.runtime->gpu_count; gpu++)
        if (data->berths[gpu].block)
            lodging_leave(data, &data->slot.runtime->gpus[gpu]);
}
