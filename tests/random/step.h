/* The kernel that every task of a script runs. */
#ifndef TESTS_RANDOM_STEP_H
#define TESTS_RANDOM_STEP_H

#include "tests/random/script.h"

/* What the kernel fails with if Heddle breaks a promise that values would not show. */
enum { WRONG_WORKER = 1001, WRONG_SCRATCH };

struct step_params {
    const struct action *action;
    heddle_device device;
    const heddle_worker *worker;
};

heddle_kernel_desc step_kernel(bool holds_successors);

/* Does on the calling thread what the action's task does. */
void step_run(const struct action *action, const struct words *args, uint32_t *scratch, bool pauses);

#endif
