/* Builds the graphs. A GPU speeds a matrix product up the most, and a small factorisation the least. */
#include "bench/policies/graph.h"

#include "examples/common/program.h"

#include <math.h>
#include <stdlib.h>

#define CORE_FLOPS 40e9
#define CORE_BYTES_PER_SECOND 4e9 /* Of grid that a core updates. */
#define KERNEL_SECONDS 3e-6       /* Of an empty kernel on a GPU. */
#define MOST_NOISE 0.1

enum { READ = HEDDLE_READ, WRITE = HEDDLE_WRITE, UPDATE = HEDDLE_READ_WRITE };

double node_seconds(const struct node *node, double speed)
{
    return speed > 0 ? KERNEL_SECONDS + node->seconds / (speed * node->kind->efficiency) : node->seconds;
}

/* In [0, 1). */
static double draw(struct graph *graph)
{
    return noise(graph->seed, graph->draws++) + 0.5;
}

static struct graph begin(const struct kind *kinds, size_t kind_count, uint64_t seed, size_t most_nodes,
                          size_t data_count, size_t bytes)
{
    struct graph graph = {.kinds = kinds,
                          .kind_count = kind_count,
                          .seed = seed,
                          .nodes = allocate(most_nodes, sizeof *graph.nodes),
                          .bytes = allocate(data_count, sizeof *graph.bytes),
                          .data_count = data_count};
    for (size_t i = 0; i < data_count; i++)
        graph.bytes[i] = bytes;
    return graph;
}

static void add(struct graph *graph, size_t kind, double seconds, const size_t args[MOST_ARGS][2])
{
    struct node *node = &graph->nodes[graph->node_count++];
    *node =
        (struct node){.kind = &graph->kinds[kind], .seconds = seconds, .luck = 1 + MOST_NOISE * (2 * draw(graph) - 1)};
    for (size_t i = 0; i < MOST_ARGS && args[i][1]; i++)
        node->args[node->arg_count++] = (struct arg){args[i][0], (heddle_mode)args[i][1]};
}

#define ADD(kind, seconds, ...) add(&graph, kind, seconds, (const size_t[MOST_ARGS][2]){__VA_ARGS__})
#define AT(i, j) ((i) + (j)*tiles)

struct graph graph_cholesky(uint64_t seed, size_t tiles, size_t tile)
{
    enum { POTRF, TRSM, SYRK, GEMM, KINDS };
    static const struct kind kinds[] = {{"potrf", 0.05}, {"trsm", 0.4}, {"syrk", 0.8}, {"gemm", 1}};
    struct graph graph = begin(kinds, KINDS, seed, tiles * tiles * tiles, tiles * tiles, tile * tile * sizeof(double));
    double cube = pow((double)tile, 3) / CORE_FLOPS;
    for (size_t k = 0; k < tiles; k++) {
        ADD(POTRF, cube / 3, {AT(k, k), UPDATE});
        for (size_t i = k + 1; i < tiles; i++)
            ADD(TRSM, cube, {AT(k, k), READ}, {AT(i, k), UPDATE});
        for (size_t j = k + 1; j < tiles; j++) {
            ADD(SYRK, cube, {AT(j, k), READ}, {AT(j, j), UPDATE});
            for (size_t i = j + 1; i < tiles; i++)
                ADD(GEMM, 2 * cube, {AT(i, k), READ}, {AT(j, k), READ}, {AT(i, j), UPDATE});
        }
    }
    return graph;
}

struct graph graph_lu(uint64_t seed, size_t tiles, size_t tile)
{
    enum { GETRF, TRSM, GEMM, KINDS };
    static const struct kind kinds[] = {{"getrf", 0.04}, {"trsm", 0.4}, {"gemm", 1}};
    struct graph graph = begin(kinds, KINDS, seed, tiles * tiles * tiles, tiles * tiles, tile * tile * sizeof(double));
    double cube = pow((double)tile, 3) / CORE_FLOPS;
    for (size_t k = 0; k < tiles; k++) {
        ADD(GETRF, 2 * cube / 3, {AT(k, k), UPDATE});
        for (size_t i = k + 1; i < tiles; i++) {
            ADD(TRSM, cube, {AT(k, k), READ}, {AT(i, k), UPDATE});
            ADD(TRSM, cube, {AT(k, k), READ}, {AT(k, i), UPDATE});
        }
        for (size_t j = k + 1; j < tiles; j++)
            for (size_t i = k + 1; i < tiles; i++)
                ADD(GEMM, 2 * cube, {AT(i, k), READ}, {AT(k, j), READ}, {AT(i, j), UPDATE});
    }
    return graph;
}

/* Each slab of a ring is updated in place from its neighbours' edges, and leaves its own two for the next step. */
struct graph graph_stencil(uint64_t seed, size_t slabs, size_t slab_bytes, size_t steps)
{
    static const struct kind kinds[] = {{"stencil", 0.25}};
    struct graph graph = begin(kinds, 1, seed, slabs * steps, 5 * slabs, slab_bytes / 256);
    for (size_t i = 0; i < slabs; i++)
        graph.bytes[i] = slab_bytes;
    for (size_t step = 0; step < steps; step++) {
        size_t old = (1 + step % 2 * 2) * slabs, fresh = (3 - step % 2 * 2) * slabs;
        for (size_t i = 0; i < slabs; i++)
            ADD(0, (double)slab_bytes / CORE_BYTES_PER_SECOND, {i, UPDATE}, {old + (i + 1) % slabs, READ},
                {old + slabs + (i + slabs - 1) % slabs, READ}, {fresh + i, WRITE}, {fresh + slabs + i, WRITE});
    }
    return graph;
}

/* Each task writes a buffer of its own, and reads up to three of the latest 200. A kernel's cost is fixed for a seed.
 */
struct graph graph_random(uint64_t seed, size_t tasks)
{
    enum { REACH = 200 };
    static const struct kind kinds[MOST_KINDS] = {{"serial", 0.01},    {"branchy", 0.04},  {"sparse", 0.1},
                                                  {"streaming", 0.25}, {"transform", 0.5}, {"dense", 1}};
    struct graph graph = begin(kinds, MOST_KINDS, seed, tasks, tasks, (size_t)2 << 20);
    double costs[MOST_KINDS];
    for (size_t kind = 0; kind < MOST_KINDS; kind++)
        costs[kind] = 2e-3 * pow(2, (double)kind + 2 * draw(&graph) - 1);
    for (size_t i = 0; i < tasks; i++) {
        size_t args[MOST_ARGS][2] = {{i, WRITE}}, count = 1, kind = (size_t)(draw(&graph) * MOST_KINDS);
        for (size_t wanted = 1 + (size_t)(draw(&graph) * 3); wanted > 0; wanted--) {
            size_t back = 1 + (size_t)(draw(&graph) * REACH);
            if (back <= i) {
                args[count][0] = i - back;
                args[count++][1] = READ;
            }
        }
        add(&graph, kind, costs[kind], (const size_t(*)[2])args);
    }
    return graph;
}

void graph_free(struct graph *graph)
{
    free(graph->nodes);
    free(graph->bytes);
}
