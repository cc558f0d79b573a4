/* Tells the program about workers, links and counters. */
#include "base/sized.h"
#include "core/graph/wait.h"
#include "core/memory/transfer.h"

int heddle_worker_count(const heddle_runtime *runtime, heddle_device device)
{
    if (!runtime)
        return 0;
    return (device != HEDDLE_GPU ? runtime->cpu_count : 0) + (device != HEDDLE_CPU ? runtime->gpu_count : 0);
}

heddle_worker *heddle_worker_at(heddle_runtime *runtime, heddle_device device, int index)
{
    if (index < 0 || index >= heddle_worker_count(runtime, device))
        return NULL;
    return &runtime->workers[device == HEDDLE_GPU ? runtime->cpu_count + index : index];
}

heddle_status heddle_worker_describe_sized(const heddle_worker *worker, heddle_worker_info *info, size_t size)
{
    if (!worker)
        return fail(HEDDLE_INVALID, "the worker is NULL; heddle_worker_count() says how many there are");
    heddle_worker_info ours = {.device = HEDDLE_CPU,
                               .index = worker->index,
                               .gpu = worker->gpu_index,
                               .card = worker->gpu ? worker->gpu->card_number : -1,
                               .name = worker->name,
                               .model = worker->runtime->host.model,
                               .uuid = "",
                               .core = worker->seat.core,
                               .numa_node = worker->seat.numa_node,
                               .speed = 1,
                               .memory = worker->runtime->host.memory,
                               .tasks = peek(&worker->tasks)};
    const struct gpu *gpu = worker->gpu;
    if (gpu) {
        ours.device = HEDDLE_GPU;
        ours.model = gpu->card.model;
        ours.uuid = gpu->card.uuid;
        ours.sm = gpu->card.sm;
        ours.speed = gpu->card.speed;
        ours.memory = gpu->card.memory;
        ours.budget = gpu->pool.budget;
        ours.memory_used = peek(&gpu->pool.size);
        ours.is_virtual = gpu->driver->is_virtual;
        ours.is_lost = gpu_is_lost(gpu);
        ours.evictions = peek(&gpu->evictions);
    }
    return sized_write(info, size, &ours, sizeof ours, "heddle_worker_info");
}

heddle_status heddle_link_describe_sized(heddle_runtime *runtime, int from, int to, heddle_link_info *info, size_t size)
{
    heddle_status status = runtime_check(runtime);
    if (status || (status = gpus_check_index(runtime, from)) || (status = gpus_check_index(runtime, to)))
        return status;
    heddle_link_info ours = link_describe(runtime, from, to);
    return sized_write(info, size, &ours, sizeof ours, "heddle_link_info");
}

double heddle_now(const heddle_runtime *runtime)
{
    return runtime ? runtime_now(runtime) : 0;
}

heddle_status heddle_counters_read_sized(heddle_runtime *runtime, heddle_counters *counters, size_t size)
{
    heddle_status status = runtime_check(runtime);
    if (status)
        return status;
    uint64_t pending = wait_count_pending(runtime);
    heddle_counters ours = {.submitted = atomic_load(&runtime->submitted),
                            .pending = pending,
                            .refused = peek(&runtime->refused),
                            .buffers = peek(&runtime->buffer_count)};
    lock_take(&runtime->failures.lock);
    ours.failed = runtime->failures.failed_tasks;
    ours.cancelled = runtime->failures.cancelled_tasks;
    lock_give(&runtime->failures.lock);
    return sized_write(counters, size, &ours, sizeof ours, "heddle_counters");
}
