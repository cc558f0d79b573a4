/* Gives a GPU's pool back when the program asks. */
#include "core/graph/wait.h"
#include "core/memory/evict.h"

/* Evicts the copies that there are now, but for those that tasks have reserved or use. Under the residency lock, which
 * it gives up while it waits. */
static heddle_status evict_idle_copies(struct gpu *gpu)
{
    size_t left = 0;
    for (const struct list_node *node = gpu->pool.copies.first; node; node = node->next)
        left++;
    for (struct list_node *node = gpu->pool.copies.first; node && left > 0;) {
        struct block *block = CONTAINER(node, struct block, node);
        node = node->next;
        if (block->pins || block_is_computing(block, gpu))
            continue;
        struct fetch fetch = evict_block(block, gpu);
        if (fetch.status)
            return fetch.status;
        if (!fetch.awaited) {
            left--;
            continue;
        }
        lock_give(&gpu->runtime->residency);
        stamp_wait(gpu->runtime, fetch.awaited);
        lock_take(&gpu->runtime->residency);
        node = gpu->pool.copies.first;
    }
    return HEDDLE_OK;
}

heddle_status heddle_trim(heddle_runtime *runtime, int gpu)
{
    heddle_status status = runtime_check(runtime);
    if (status || (status = gpus_check_index(runtime, gpu)) || (status = wait_check_thread()) || gpu == HEDDLE_HOST)
        return status;
    struct gpu *trimmed = &runtime->gpus[gpu];
    lock_take(&runtime->residency);
    status = evict_idle_copies(trimmed);
    lock_give(&runtime->residency);
    for (struct stream *stream = trimmed->streams + COMPUTE_STREAMS; stream < trimmed->streams + LANES; stream++)
        stamp_wait(runtime, stream_stamp(stream, atomic_load(&stream->issued)));
    lock_take(&runtime->residency);
    pool_release(trimmed, false);
    lock_give(&runtime->residency);
    if (status)
        fetch_record_failure(runtime, status, false);
    return status;
}
