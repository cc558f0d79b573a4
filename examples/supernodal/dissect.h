/* Orders the rows of a sparse symmetric matrix so that its factor stays sparse, and groups them into supernodes. */
#ifndef EXAMPLES_SUPERNODAL_DISSECT_H
#define EXAMPLES_SUPERNODAL_DISSECT_H

#include "examples/common/matrix_market.h"

/** So that a set of a supernode's rows is one word. */
enum { WIDEST_SUPERNODE = 64 };

/** Supernode `s` is rows `first[s]` up to `first[s + 1]` of the new order. It may have none. */
struct ordering {
    size_t *position; /**< Each row's, in the new order. */
    size_t *first;
    size_t count;
};

/** Nested dissection: each separator comes after the two halves that it keeps apart. The caller frees both arrays. */
struct ordering dissect(const struct symmetric *matrix);

#endif
