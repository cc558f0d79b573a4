/* Calls a task's kernel function, and is what that function sees. */
#ifndef CORE_WORKERS_JOB_H
#define CORE_WORKERS_JOB_H

#include "core/gpu/gpu.h"

/* Returns the function's code. `flight` is NULL on a CPU. */
int job_run(const struct task *task, heddle_worker *worker, struct flight *flight);

/* Destroys the kernels' per-stream states. On the GPU's worker thread. */
void job_states_destroy(struct gpu *gpu);

#endif
