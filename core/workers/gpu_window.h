/* The steps of a GPU's worker, and how far ahead of the device they may go. That worker only. */
#ifndef CORE_WORKERS_GPU_WINDOW_H
#define CORE_WORKERS_GPU_WINDOW_H

#include "core/gpu/gpu.h"

/* Issued work is deep enough to hide the host, and shallow enough that priorities and balance still count. */
#define WINDOW_SECONDS 500e-6

enum {
    LEAST_ISSUED = 4,   /* However long they are, this many launches may be on the device, */
    LEAST_RESERVED = 4, /* and this many more tasks fetched for; */
    LEAST_SHARED = 2    /* but only this many taken from other workers. */
};

static inline double gpu_issued_seconds(const struct gpu *gpu)
{
    double seconds = 0;
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        seconds += gpu->issued_seconds[lane];
    return seconds;
}

static inline bool task_is_batchable(const struct task *task, const struct gpu *gpu)
{
    return (gpu->driver->is_virtual ? task->kernel->desc.cpu_batch : task->kernel->desc.cuda_batch) &&
           task->access_count <= HEDDLE_MAX_BATCH_ARGS && !(task->flags & (TASK_REDUCES | TASK_COMBINES));
}

/* How many more tasks it would take that another worker could run. */
int gpu_room(const struct gpu *gpu);

/* Each returns whether it did anything. */
bool gpu_reserve_queued(struct gpu *gpu);
bool gpu_issue_reserved(struct gpu *gpu);

void gpu_remove_reserved(struct gpu *gpu, struct task *task);

/* The task cannot run here after all. It is placed anew if it can be, and otherwise fails with `status`. */
void gpu_turn_away(struct gpu *gpu, struct task *task, heddle_status status);

#endif
