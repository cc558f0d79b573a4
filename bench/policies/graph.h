/* Task graphs with known costs, and the least time that any schedule of one can take. */
#ifndef BENCH_POLICIES_GRAPH_H
#define BENCH_POLICIES_GRAPH_H

#include <heddle/heddle.h>

enum { MOST_ARGS = 5, MOST_KINDS = 6 };

struct kind {
    const char *name;
    double efficiency; /* The share of a GPU's nominal speed that the kernel reaches. */
};

struct node {
    const struct kind *kind;
    double seconds; /* Predicted, on one CPU core. */
    double luck;    /* The real time over the predicted one, on any worker. */
    size_t arg_count;
    struct arg {
        size_t data;
        heddle_mode mode;
    } args[MOST_ARGS];
};

struct graph {
    const struct kind *kinds;
    size_t kind_count;
    uint64_t seed, draws;
    struct node *nodes;
    size_t node_count;
    size_t *bytes; /* Of each buffer. */
    size_t data_count;
};

struct graph graph_cholesky(uint64_t seed, size_t tiles, size_t tile);
struct graph graph_lu(uint64_t seed, size_t tiles, size_t tile);
struct graph graph_stencil(uint64_t seed, size_t slabs, size_t slab_bytes, size_t steps);
struct graph graph_random(uint64_t seed, size_t tasks);
void graph_free(struct graph *graph);

/* Predicted, on a GPU of that speed, or with a speed of 0 on a CPU. */
double node_seconds(const struct node *node, double speed);

/* Workers that are alike. */
struct family {
    double speed;
    int count;
};

/* The larger of the critical path and the bound from the total work. Both take copies and the host to be free. */
double lower_bound(const struct graph *graph, const struct family *families, size_t count);

#endif
