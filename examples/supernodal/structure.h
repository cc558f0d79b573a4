/* The blocks of a sparse Cholesky factor, and the steps that compute them. It knows nothing of tasks. */
#ifndef EXAMPLES_SUPERNODAL_STRUCTURE_H
#define EXAMPLES_SUPERNODAL_STRUCTURE_H

#include "examples/supernodal/dissect.h"

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The rows of one supernode that are not zero in the columns of another, packed together. */
struct block {
    size_t supernode;  /**< That of its rows. */
    uint64_t rows;     /**< A bit for each of that supernode's rows. */
    size_t top;        /**< Its first row in its panel. */
    heddle_view view;  /**< From structure_place(). */
    heddle_data *data; /**< The caller's. */
};

/** A supernode's columns: one dense matrix, cut into blocks. The first is on the diagonal. */
struct panel {
    struct block *blocks;
    size_t count, height, width;
};

struct structure {
    struct ordering ordering;
    size_t *supernode_of; /**< By position. */
    struct panel *panels;
    size_t values; /**< Doubles in all panels. */
};

struct structure structure_create(const struct symmetric *matrix);
void structure_destroy(struct structure *structure);

/** Lays the panels out in @p memory, which has room for `values`. */
void structure_place(struct structure *structure, void *memory);

/** Where the factor's entry at two positions is. It must be within a block. */
double *structure_entry(const struct structure *structure, size_t row, size_t column);

enum step_kind {
    STEP_POTRF,  /**< C = L, where L L' = C, in the lower triangle. */
    STEP_TRSM,   /**< C = C inverse(A'). */
    STEP_UPDATE, /**< C -= A B', at the rows and columns that `scatter` gives. */
    STEP_KINDS
};

/** A bit for each row and each column of C that an update changes. */
struct scatter {
    uint64_t rows, columns;
};

/** A kind that does not read `a` or `b` has `c` there. */
struct step {
    enum step_kind kind;
    const struct block *a, *b, *c;
    struct scatter scatter;
};

/** Calls @p take for each step of the factorisation, in an order that one thread could follow. */
void structure_steps(const struct structure *structure, void (*take)(const struct step *step, void *argument),
                     void *argument);

#ifdef __cplusplus
}
#endif

#endif
