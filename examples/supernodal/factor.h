/* The tasks of a sparse supernodal Cholesky factorisation. */
#ifndef EXAMPLES_SUPERNODAL_FACTOR_H
#define EXAMPLES_SUPERNODAL_FACTOR_H

#include "examples/supernodal/structure.h"

struct supernodal_kernels {
    heddle_kernel *of[STEP_KINDS];
};

struct supernodal_kernels supernodal_kernels_create(heddle_runtime *runtime);

/** Overwrites the panels with their factor, and waits for it. */
void supernodal_factor(heddle_runtime *runtime, const struct supernodal_kernels *kernels, struct structure *structure);

#endif
