/* Finds out whether a wait would depend on an acquire that only the waiting thread can release. */
#ifndef CORE_GRAPH_DEADLOCK_H
#define CORE_GRAPH_DEADLOCK_H

#include "core/runtime.h"

/* Never 0. Unlike a pthread_t it is not used again, so no thread inherits an ended one's acquires or recording. */
uint64_t thread_identity(void);

/* Marks every task and epoch that cannot end before this thread releases something, and asks `is_blocked` whether the
 * wait needs one of them; a NULL `is_blocked` stands for a wait for all tasks. HEDDLE_INVALID if so. Under the order
 * lock. */
heddle_status deadlock_check(heddle_runtime *runtime, bool (*is_blocked)(void *argument), void *argument);

/* HEDDLE_INVALID if any task waits for any acquire that has been granted. Under the order lock. */
heddle_status deadlock_check_all(heddle_runtime *runtime);

#endif
