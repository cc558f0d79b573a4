/* The kernel that every task of a script runs. */
#ifndef TESTS_RANDOM_STEP_H
#define TESTS_RANDOM_STEP_H

#include "tests/random/family.h"

#include <pthread.h>
#include <stdatomic.h>

/* What the kernel fails with if Heddle breaks a promise that values would not show. */
enum { WRONG_WORKER = 1001, WRONG_SCRATCH, WRONG_POINTER, NOT_DEFERRED };

/* A task that a thread of its own does and ends, after its function has returned. */
struct deferral {
    const struct action *action; /* NULL unless there is a thread to join. */
    struct words args[STEP_MAX_ARGS];
    heddle_hold *hold;
    pthread_t thread;
    heddle_status ended; /* What the call that ended it returned. */
    bool has_begun;      /* Its function was called, so a cancel spoils its data even if it is optional. */
};

struct step_params {
    const struct action *action;
    heddle_device device;
    const heddle_worker *worker;
    const struct buffer *sized; /* Whose length it sets. */
    const struct kin *kin;      /* If it has children. */
    unsigned heirlooms;         /* A bit for each argument that those may use. */
    struct deferral *deferral;  /* If the task is to be deferred where it can be. */
};

/* How often the kernels' functions have been called, in all runtimes. */
extern struct step_counts {
    atomic_size_t batches, on_gpus, anywhere, deferred, parents;
} step_counts;

heddle_kernel_desc step_kernel(enum kernel_kind kind);

/* Does on the calling thread what the action's task does. */
void step_run(const struct action *action, const struct words *args, uint32_t *scratch, bool pauses);

#endif
