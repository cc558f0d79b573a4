/* What the parts of `heddle check-policy` share. */
#ifndef TOOLS_CHECK_POLICY_TRIAL_H
#define TOOLS_CHECK_POLICY_TRIAL_H

#include <heddle/heddle.h>

/* What a trial's program does besides submitting tasks and waiting for some of them. */
enum feature {
    NEEDS = 1,    /* Kernels need a kind of device, an SM version or memory. */
    PINS = 2,     /* Tasks are pinned to workers, and have priorities. */
    FAILS = 4,    /* Tasks fail, or are cancelled. */
    COMMUTES = 8, /* Tasks commute and reduce. */
    LOSES_GPU = 16,
    KNOWS_COSTS = 32
};

struct trial {
    const char *name;
    const char *gpus; /* As in a machine file. */
    int cpus;
    unsigned features;
    size_t pending_window;
};

struct verdict {
    enum { UNFINISHED, PASSED, FAILED, UNUSABLE /* There is no such policy. */ } outcome;
    char reason[1024];
};

/* Runs a random program under the policy, and compares what happens with running its tasks in order. */
void trial_run(const struct trial *trial, const heddle_config *config, bool is_simulated, struct verdict *verdict);

#endif
