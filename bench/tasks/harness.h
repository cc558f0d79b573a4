/* Times one graph of CPU tasks on the runtime that is linked with it. */
#ifndef BENCH_TASKS_HARNESS_H
#define BENCH_TASKS_HARNESS_H

#include <stddef.h>
#include <stdint.h>

/** What tasks read and write. It has cache lines to itself, so that only real dependencies move them. */
struct cell {
    _Alignas(128) uint64_t depth;
};

/* ---- The tasks, which each runtime calls ---- */

void independent_task(void);
void chain_task(struct cell *cell);
void stencil_task(const struct cell *left, const struct cell *middle, const struct cell *right, struct cell *out);

/** Indices of cells: three to read and one to write. */
struct stencil_point {
    size_t left, middle, right, out;
};

/* ---- What each runtime provides ---- */

/** Starts @p workers threads beside the caller, which submits, and registers the cells.
 *  Returns how many threads may run tasks. */
size_t runtime_start(size_t workers, struct cell *cells, size_t count);

/** Calls @p submit, and waits for the tasks that it submitted. */
void runtime_run(void (*submit)(void));

void submit_independent(void);
void submit_chain(size_t cell);
void submit_stencil(struct stencil_point point);

/** Hands the cells back. */
void runtime_stop(void);

#endif
