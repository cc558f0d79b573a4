/* One call of a routine: its operands, their tiles and panels, and the tasks on those.
 *
 * A call keeps its first error, and after that all that is asked of it does nothing. So a routine reads straight
 * through, and call_run() returns the error. */
#ifndef LINALG_CALL_H
#define LINALG_CALL_H

#include "linalg/linalg.h"

struct piece {
    heddle_data *data;
    int rows, columns;
};

struct operand {
    const char *name;
    heddle_data *data; /* NULL if the call has none. */
    size_t rows, columns;
    bool is_written;
    size_t down, across;                        /* Tiles. */
    struct piece *tiles, *panels, *temporaries; /* Made as they are asked for. */
};

struct call {
    const heddle_linalg *linalg;
    const char *routine;
    heddle_status status;
    struct operand a, b, c, vector, info; /* The vector is the pivots, or tau. */
    size_t tile;
    bool is_rehearsal; /* Nothing is submitted yet. */
    bool heeds_info;   /* For the tasks from now on. */
    size_t submitted;
    heddle_task *last, *fence; /* Each may be NULL. */
};

struct use {
    struct piece piece;
    heddle_mode mode;
};

struct call call_begin(const heddle_linalg *linalg, const char *routine);

/* Refuses the call, unless the condition holds. */
void call_require(struct call *call, bool condition, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Returns the option in upper case, or 'T' for a 'C' where elements are real. It must be one of the `choices`. */
char call_option(struct call *call, const char *name, char letter, const char *choices);
heddle_scalar call_scalar(struct call *call, const char *name, heddle_scalar value);

/* Each fills in an operand. A vector is cut down to `length`. The info may be NULL. */
void call_matrix(struct call *call, struct operand *operand, const char *name, heddle_data *data, bool is_written);
void call_vector(struct call *call, const char *name, heddle_data *data, size_t length, size_t size, bool is_written);
void call_info(struct call *call, heddle_data *data);

/* Calls `tasks` twice. The rehearsal makes the handles, and finds whatever would refuse a task, so that a refused call
 * has changed nothing. */
heddle_status call_run(struct call *call, size_t tile, void (*tasks)(struct call *call, const void *options),
                       const void *options);

/* ---- Within `tasks` ---- */

struct piece call_tile(struct call *call, struct operand *operand, size_t i, size_t j);
struct piece call_panel(struct call *call, struct operand *operand, size_t i, size_t j);

/* A temporary that belongs to column `j` of tiles. */
struct piece call_temporary(struct call *call, struct operand *operand, size_t j, int rows, int columns);

void call_submit(struct call *call, struct step step, size_t count, const struct use *uses);

/* The tasks from now on wait for the last one so far. */
void call_fence(struct call *call);

/* As in SUBMIT(call, step, {tile, HEDDLE_READ}, {other, HEDDLE_READ_WRITE}). */
#define SUBMIT(call, step, ...)                                                                                        \
    call_submit(call, step, sizeof((struct use[]){__VA_ARGS__}) / sizeof(struct use), (struct use[]){__VA_ARGS__})

#endif
