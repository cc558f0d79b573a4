/* A policy that stands for the GPU alone, in programs that have some tasks for CPUs only. */
#include <heddle/sched.h>

static int start(heddle_runtime *runtime, void **state)
{
    *state = heddle_worker_at(runtime, HEDDLE_GPU, 0);
    return 0;
}

static void placeable(void *gpu, heddle_sched_task *task)
{
    if (gpu && heddle_sched_fits(task, gpu))
        heddle_sched_place(task, gpu);
    else
        heddle_sched_share(task, HEDDLE_ANY);
}

const heddle_policy heddle_plugin = {.abi = HEDDLE_POLICY_ABI,
                                     .flags = HEDDLE_POLICY_CONCURRENT,
                                     .name = "gpu-first",
                                     .start = start,
                                     .placeable = placeable};
