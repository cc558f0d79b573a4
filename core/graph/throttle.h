/* Bounds the tasks that are pending: by a window at which submit waits, and a cap at which it fails. */
#ifndef CORE_GRAPH_THROTTLE_H
#define CORE_GRAPH_THROTTLE_H

#include "core/runtime.h"

heddle_status throttle_wait(heddle_runtime *runtime);

/* Before adding a task, with no lock held. HEDDLE_LIMIT at the hard cap. */
static inline heddle_status throttle_admit(heddle_runtime *runtime)
{
    return peek(&runtime->submitted) < peek(&runtime->unthrottled_up_to) ? HEDDLE_OK : throttle_wait(runtime);
}

/* The same for a submit that never waits: HEDDLE_BUSY. */
heddle_status throttle_refuse_if_full(heddle_runtime *runtime);

/* Whether the hard cap leaves room for a hint, which never waits. */
static inline bool throttle_has_space(heddle_runtime *runtime)
{
    return peek(&runtime->submitted) < peek(&runtime->unthrottled_up_to) ||
           peek(&runtime->submitted) - peek(&runtime->retired) < runtime->config.pending_cap / 2;
}

/* Counts a temporary's bytes from when it is given up until it is freed, so that they too hold submission back. */
void throttle_count_doomed(heddle_runtime *runtime, size_t bytes);

#endif
