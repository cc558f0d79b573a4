/* Calls kernel functions, and is what they see. */
#ifndef CORE_WORKERS_JOB_H
#define CORE_WORKERS_JOB_H

#include "core/gpu/gpu.h"

/* What a task fails with when Heddle could not do what its CUDA function needed: CUDA's own codes. */
enum { CODE_INVALID = 1, CODE_NO_MEMORY = 2, CODE_UNKNOWN = 999 };

/* Where a function runs. */
struct job_site {
    heddle_worker *worker;
    struct driver_stream *stream; /* Of a CUDA function only. */
    /* Where heddle_cuda_fail_if() reports: to a flight's verdict, or as this call of a graph, counted from 1. */
    int *verdict;
    int call;
    bool has_verdict;
};

/* Each returns the function's code. A flight may be the first of a batch. */
int job_run_on_cpu(struct task *task, heddle_worker *worker);
int job_run_flight(const struct flight *flight);
int job_call(struct job_site *site, const heddle_kernel *kernel, const struct access *accesses, size_t count,
             const void *params);

/* An argument as the worker sees it. */
heddle_view job_view(const struct access *access, const heddle_worker *worker);

/* Destroys the kernels' per-stream states. On the GPU's worker thread. */
void job_states_destroy(struct gpu *gpu);

#endif
