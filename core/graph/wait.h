/* The program's threads wait here: for tasks, for answers, and for room to submit. */
#ifndef CORE_GRAPH_WAIT_H
#define CORE_GRAPH_WAIT_H

#include "core/runtime.h"

/* True on a worker's thread, and wherever else a kernel function runs. */
extern _Thread_local bool is_inside_task;

struct wait {
    bool (*is_over)(void *argument);
    /* For deadlock_check(), if the wait can come to depend on the caller's own acquire. */
    bool (*is_blocked)(void *argument);
    bool is_for_all_tasks;
    bool is_alone; /* No other thread of the program's is left to release an acquire. */
    void *argument;
    double seconds;
};

/* HEDDLE_INVALID inside a task or a callback. */
heddle_status wait_check_thread(void);

/* HEDDLE_OK, HEDDLE_TIMEOUT, or HEDDLE_INVALID for a wait that must not be. */
heddle_status wait_until(heddle_runtime *runtime, const struct wait *wait);

/* Waits until no task is pending, and reports no failure of theirs. */
heddle_status wait_for_all(heddle_runtime *runtime, double seconds, bool is_alone);

/* Has every waiting thread look again. */
void wait_announce(heddle_runtime *runtime);
void wait_count_retired(heddle_runtime *runtime, unsigned count);

/* It looks at every worker, for the tasks that they have retired and not yet counted. */
uint64_t wait_count_pending(heddle_runtime *runtime);

heddle_status wait_throttled(heddle_runtime *runtime);

/* Before adding a task, with no lock held. HEDDLE_LIMIT at the hard cap. */
static inline heddle_status wait_for_room(heddle_runtime *runtime)
{
    return peek(&runtime->submitted) < peek(&runtime->unthrottled_up_to) ? HEDDLE_OK : wait_throttled(runtime);
}

/* The same for a submit that never waits: HEDDLE_BUSY. */
heddle_status wait_refuse_if_full(heddle_runtime *runtime);

/* Whether the hard cap leaves room for a hint, which never waits. */
static inline bool wait_has_space(heddle_runtime *runtime)
{
    return peek(&runtime->submitted) < peek(&runtime->unthrottled_up_to) ||
           peek(&runtime->submitted) - peek(&runtime->retired) < runtime->config.pending_cap / 2;
}

/* Counts a temporary's bytes from when it is given up until it is freed, so that they too hold submission back. */
void wait_count_doomed(heddle_runtime *runtime, size_t bytes);

#endif
