/* The CUDA twins of the test kernels. Each only enqueues, takes a random time on the card, and returns a CUDA error. */
#ifndef TESTS_SUPPORT_TWINS_H
#define TESTS_SUPPORT_TWINS_H

#include "tests/support/arithmetic.h"

#include <heddle/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A code for the kernel to store on the device as it ends, unless `place` is NULL. */
struct verdict {
    int *place;
    int code;
};

/* False if there is no card. Keeps the primary context alive, so that a runtime starts quickly. */
bool twins_open_card(void);

/* A word of host memory that kernels can watch, in any context. */
int *twins_gate(void);

/* Memory of the card, and a stream, as a program has them. A copy has ended when it returns. */
void *twins_allocate(size_t bytes);
void twins_free(void *memory);
void twins_copy(void *to, const void *from, size_t bytes);
heddle_stream twins_stream(bool is_second);

/* With a `gate`, the kernel first waits until that is not 0. */
int twin_basic(heddle_stream stream, const struct basic *basic, const int *gate, struct verdict verdict);
int twin_step(heddle_stream stream, const struct step *step, struct verdict verdict);

/* As a member of a batch: the kernel finds its target and its source through two pointers on the device. */
int twin_member(heddle_stream stream, const struct basic *basic, void *const *target, void *const *source);

/* Waits for the stream, which a capturable function must not do. */
int twin_synchronize(heddle_stream stream);

#ifdef __cplusplus
}
#endif

#endif
