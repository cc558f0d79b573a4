/* The arithmetic of the sparse factorisation's steps. It knows nothing of tasks. */
#ifndef EXAMPLES_SUPERNODAL_CALLS_H
#define EXAMPLES_SUPERNODAL_CALLS_H

#include "examples/supernodal/structure.h"

#include <heddle/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A step's blocks, in the memory of the device that takes it. Each has its own stride. */
struct operands {
    struct operand {
        double *values;
        int stride;
        unsigned short rows, columns;
    } a, b, c;
    struct scatter scatter;
};

static inline struct operands operands_of(const heddle_view *a, const heddle_view *b, const heddle_view *c,
                                          struct scatter scatter)
{
    struct operands operands = {{(double *)a->ptr, (int)a->stride, (unsigned short)a->rows, (unsigned short)a->columns},
                                {(double *)b->ptr, (int)b->stride, (unsigned short)b->rows, (unsigned short)b->columns},
                                {(double *)c->ptr, (int)c->stride, (unsigned short)c->rows, (unsigned short)c->columns},
                                scatter};
    return operands;
}

/** A pivot that is not positive leaves NaN on the diagonal. */
void step_on_cpu(enum step_kind kind, const struct operands *operands);

/** Enqueues @p count independent steps, of any shapes, in as few launches as it can. Returns CUDA's error code. */
int steps_on_gpu(enum step_kind kind, const struct operands *operands, size_t count, heddle_stream stream);

#ifdef __cplusplus
}
#endif

#endif
