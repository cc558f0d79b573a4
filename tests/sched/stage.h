/* A simulated machine, and tasks on it whose durations a test dictates and whose fates it can read. */
#ifndef TESTS_SCHED_STAGE_H
#define TESTS_SCHED_STAGE_H

#include "tests/support/check.h"

#include <heddle/simulate.h>

#define MS 1e-3
#define GIB ((size_t)1 << 30)

enum { STAGE_GPUS = 4 };

/* A task's part. It must live until the task has run. */
struct role {
    double cpu, gpu; /* Seconds, as a kernel with a cost function predicts them. */
    int slow_gpu;    /* On the GPU whose number is one less, it really takes `slowdown` times as long. */
    double slowdown;
    /* What happened. */
    int ran_on; /* A GPU's index, or HEDDLE_HOST. */
    double started;
    int turn; /* Counts from 1. */
};

struct stage {
    const char *sched;
    int cpus;
    heddle_simulated_gpu gpus[STAGE_GPUS]; /* Up to the first with no memory. */
    const struct heddle_policy *policy;
};

extern heddle_runtime *runtime;

/* Links to the host have 44 GB/s. The kernel `known` has a cost function, and `unknown` has none. */
extern heddle_kernel *known, *unknown;
void stage_open(const struct stage *stage);
#define OPEN(...) stage_open(&(struct stage){.sched = __VA_ARGS__})
#define GPU_OF_SPEED(nominal)                                                                                          \
    {                                                                                                                  \
        .memory = 80 * GIB, .speed = (nominal)                                                                         \
    }

int never_runs(heddle_job *job);
heddle_kernel *stage_kernel(heddle_kernel_desc desc, bool is_known);
heddle_data *stage_data(size_t bytes);

void stage_submit(struct role *role, heddle_task_desc desc);
#define PLAY(role, ...) stage_submit(role, (heddle_task_desc){.kernel = __VA_ARGS__})

/* Waits for all tasks, and returns the seconds since the last such wait. */
double stage_wait(void);
double stage_close(void);

uint64_t tasks_on(heddle_device device);

#define EXPECT_BELOW(value, bound) check_below(value, bound, #value, __FILE__, __LINE__)
void check_below(double value, double bound, const char *text, const char *file, int line);

#endif
