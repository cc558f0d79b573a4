/* Overflow: a task goes to a GPU while few enough are in flight there, and otherwise runs in the calling thread. */
#ifndef HEDDLE_OVERFLOW_H
#define HEDDLE_OVERFLOW_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One bound on tasks in flight, over all of a runtime's GPUs, and the totals of what went each way. */
typedef struct heddle_overflow heddle_overflow;

/** Told exactly once the task's final status, with heddle_error() set, and the way it went: HEDDLE_GPU, on one of
 *  Heddle's threads as a heddle_callback is; or HEDDLE_CPU, in the thread that executes it. */
typedef void (*heddle_finished)(heddle_status status, heddle_device way, void *argument);

/** Its limit starts at 2. The runtime needs no CPU workers for it, and with no GPU every task runs in its caller. */
HEDDLE_API heddle_status heddle_overflow_create(heddle_runtime *runtime, heddle_overflow **overflow);

/** Tasks in flight go on. It may come after heddle_stop(). NULL is ignored. */
HEDDLE_API void heddle_overflow_destroy(heddle_overflow *overflow);

/** How many tasks may be in flight from now on: 0 means always the CPU, and a negative number no limit. */
HEDDLE_API heddle_status heddle_overflow_set_limit(heddle_overflow *overflow, int limit);

HEDDLE_API heddle_status heddle_overflow_execute_sized(heddle_overflow *overflow, const heddle_task_desc *task,
                                                       size_t size, size_t access_size, heddle_finished finished,
                                                       void *argument);

/** If fewer tasks than the limit are in flight and a GPU fits, submits @p task to it and returns; the task is in flight
 *  until @p finished (which may be NULL) has returned. Otherwise waits for the task's predecessors, and calls the
 *  kernel's CPU function and then @p finished in this thread.
 *
 *  Either way it is a task in the order of submission: heddle_wait_all() or its group waits for it and reports its
 *  failure. Its kernel must be able to run on a CPU. It has no `callback` or `device`, and a `worker` only to choose
 *  the GPU. With `args` or `after` this counts as a call that waits. After an error, as for a NULL task, nothing ran
 *  and @p finished is not called. */
static inline heddle_status heddle_overflow_execute(heddle_overflow *overflow, const heddle_task_desc *task,
                                                    heddle_finished finished, void *argument)
{
    return heddle_overflow_execute_sized(overflow, heddle_unlisted_(task), sizeof *task, sizeof(heddle_access),
                                         finished, argument);
}

/** A task counts once the heddle_overflow_execute() that took it has returned. */
typedef struct heddle_overflow_counters {
    uint64_t tasks;
    uint64_t gpu_tasks;
    double gpu_share; /**< The second over the first; 0 before any task. */
    uint64_t in_flight;
    int limit;
} heddle_overflow_counters;

HEDDLE_API heddle_status heddle_overflow_counters_read_sized(const heddle_overflow *overflow,
                                                             heddle_overflow_counters *totals, size_t size);

/** It may come after heddle_stop(). */
static inline heddle_status heddle_overflow_counters_read(const heddle_overflow *overflow,
                                                          heddle_overflow_counters *totals)
{
    return heddle_overflow_counters_read_sized(overflow, totals, sizeof *totals);
}

#ifdef __cplusplus
}
#endif

#endif
