/* Finds out whether a wait would depend on an acquire that only the waiting thread can release. */
#ifndef CORE_GRAPH_DEADLOCK_H
#define CORE_GRAPH_DEADLOCK_H

#include "core/runtime.h"

/* Never 0. Unlike a pthread_t it is not used again, so no thread inherits an ended one's acquires or recording. */
uint64_t thread_identity(void);

/* Whose acquires will not be released during the wait. */
enum holders { THIS_THREAD, ALL_THREADS };

/* Marks every task and epoch that cannot end before the holders release something, and asks `is_blocked` whether the
 * wait needs one of them; a NULL `is_blocked` stands for a wait for all tasks. HEDDLE_INVALID if so. Under the order
 * lock. */
heddle_status deadlock_check(heddle_runtime *runtime, enum holders holders, bool (*is_blocked)(void *argument),
                             void *argument);

#endif
