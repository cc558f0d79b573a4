/* The basic operations as kernels, with the side effects that tests ask of them. */
#ifndef TESTS_SUPPORT_KERNELS_H
#define TESTS_SUPPORT_KERNELS_H

#include "tests/support/twins.h"

#include <stdatomic.h>

/* What a kernel function saw when it was called. On a real card, that is before its work ran. */
struct probe {
    atomic_int calls;
    atomic_int turn; /* Grows from call to call, over all probes. */
    atomic_int gpu;
    _Atomic(heddle_stream) stream;
};

/* The parameters of a basic kernel; without any, all are 0. */
struct effects {
    uint32_t value;
    int code;   /* To fail with, after writing. On a card, a task with scratch fails late and any other early. */
    bool gated; /* Does not end while the gate is shut. */
    struct probe *probe;
};

#define EFFECTS(...) .params = &(struct effects){__VA_ARGS__}, .params_size = sizeof(struct effects)

heddle_kernel_desc basic_kernel(enum operation operation);

/* Named "verify". Fails with the first word of its argument 0, unless that is 0; on a card, after the fact. */
heddle_kernel_desc verifying_kernel(void);

/* On a card, run a basic kernel on the same GPU before shutting the gate: a first launch may wait for all others. */
void gate_set(bool open);

/* Where a CUDA function has its twin store `code`: in the job's scratch, if it has any. */
struct verdict verdict_in_scratch(const heddle_job *job, int code);

/* What a CUDA function returns after a launch that gave `error`, so as to fail with the verdict's code. */
int verdict_report(heddle_job *job, struct verdict verdict, int error);

#endif
