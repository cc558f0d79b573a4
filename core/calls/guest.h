/* A guest is a thread of the program's that runs the task it submits. The task is ordered, fetched for, failed and
 * retired as any other, but no policy or worker sees it. */
#ifndef CORE_CALLS_GUEST_H
#define CORE_CALLS_GUEST_H

#include "core/graph/agent.h"

/* Submits a task whose kernel has a CPU function, waits for its turn and runs it. `outcome` gets its final status, with
 * the thread's message set. After an error nothing was submitted. */
heddle_status guest_run(const heddle_task_desc *desc, size_t access_size, heddle_status *outcome);

/* The next step of a TASK_GUEST whose predecessors have ended: brings its data to the host, and then tells its thread.
 */
void guest_step(struct agent *agent, struct task *task);

#endif
