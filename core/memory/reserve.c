/* Finds room on a GPU: in the pool, from the driver, by eviction, and as a last resort by starting afresh. */
#include "core/memory/reserve.h"

#include "core/data/reduction.h"
#include "core/memory/evict.h"

struct block *reserve_block(struct gpu *gpu, size_t bytes)
{
    for (;;) {
        struct block *block = pool_take(&gpu->pool, bytes);
        if (block)
            return block;
        if (pool_grow(gpu, bytes))
            continue;
        struct block *victim = evict_choose(gpu);
        if (!victim)
            return NULL;
        struct fetch fetch = evict_block(victim, gpu);
        if (fetch.status || fetch.awaited)
            return NULL;
    }
}

/* The access's data, if it takes memory on the GPU. */
static struct data *needing_block(const struct access *access, const struct gpu *gpu)
{
    struct data *data = access_target(access, gpu->worker);
    return access->is_repeat || access->mode & MODE_ON_HOST || data->buffer->bytes == 0 ? NULL : data;
}

void reserve_unpin(const struct task *task, struct gpu *gpu)
{
    for (const struct access *access = task->accesses; access < task->accesses + task->access_count; access++) {
        const struct data *data = needing_block(access, gpu);
        if (data && data->berths[gpu->index].block)
            data->berths[gpu->index].block->pins--;
    }
}

void reserve_free_scratch(const struct task *task, struct gpu *gpu)
{
    if (task_scratch(task))
        pool_give(&gpu->pool, task_extras(task)->scratch_block);
}

/* A handle moves into a block that encloses it, unless it has one that is of use. */
static void try_to_lodge(struct data *data, struct gpu *gpu)
{
    struct block *own = data->berths[gpu->index].block;
    if (own && (own->is_shared || own->is_home || own->pins || block_is_computing(own, gpu)))
        return;
    for (const struct cover *cover = own ? data->covers : NULL; cover; cover = cover->next)
        if (cover->valid & device_bit(gpu->index))
            return;
    struct block *block = lodging_find(data, gpu);
    if (block && own)
        lodging_leave(data, gpu);
    if (block)
        lodging_enter(data, gpu, block); /* Without memory for that, it gets a block of its own. */
}

static bool reserve_now(struct task *task, struct gpu *gpu)
{
    const struct access *end = task->accesses + task->access_count;
    for (const struct access *access = task->accesses; access < end; access++) {
        struct data *data = needing_block(access, gpu);
        struct buffer *buffer = access_target(access, gpu->worker)->buffer;
        if (!peek(&buffer->has_travelled))
            poke(&buffer->has_travelled, true);
        if (data)
            try_to_lodge(data, gpu);
        if (data && data->berths[gpu->index].block)
            data->berths[gpu->index].block->pins++;
    }
    bool has_all = true;
    for (const struct access *access = task->accesses; has_all && access < end; access++) {
        struct data *data = needing_block(access, gpu);
        if (!data || data->berths[gpu->index].block)
            continue;
        struct block *block = data->berths[gpu->index].block = reserve_block(gpu, data_bytes(data));
        has_all = block != NULL;
        if (block) {
            block->data = data;
            block->stride = data_rows(data);
            block->pins = 1;
            list_append(&gpu->pool.copies, &block->node);
        }
    }
    if (has_all && task_scratch(task))
        has_all = (task_extras(task)->scratch_block = reserve_block(gpu, task_scratch(task))) != NULL;
    if (!has_all)
        reserve_unpin(task, gpu);
    return has_all;
}

/* On an idle GPU, empties the pool and asks the driver for one region that holds the whole task. */
static enum reservation reserve_afresh(struct task *task, struct gpu *gpu)
{
    LIST_EACH (struct block, block, &gpu->pool.copies, node) {
        struct fetch fetch = evict_block(block, gpu);
        if (fetch.status || fetch.awaited)
            return fetch.status ? RESERVE_NEVER : RESERVE_LATER;
    }
    if (gpu_is_busy(gpu))
        return RESERVE_LATER;
    pool_release(gpu, true);
    size_t bytes = pool_add_size(0, task_scratch(task));
    for (const struct access *access = task->accesses; access < task->accesses + task->access_count; access++)
        if (needing_block(access, gpu) && access_target(access, gpu->worker)->buffer->home != gpu)
            bytes = pool_add_size(bytes, data_bytes(needing_block(access, gpu)));
    return pool_grow(gpu, bytes) && reserve_now(task, gpu) ? RESERVED : RESERVE_NEVER;
}

enum reservation reserve(struct task *task, struct gpu *gpu)
{
    if (reserve_now(task, gpu))
        return RESERVED;
    if (task->kernel->operation != OP_TASK) /* A hint is not worth waiting for. */
        return RESERVE_NEVER;
    return gpu->reserved_count > 0 || gpu->issued_count > 0 || gpu_is_busy(gpu) ? RESERVE_LATER
                                                                                : reserve_afresh(task, gpu);
}
