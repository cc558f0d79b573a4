/* Which tasks a new access to a box of a buffer must wait for. All under the order lock.
 *
 * A buffer has two sets of regions, and what no region covers has no pending task and a valid value.
 *  - Its writers are disjoint, and each has the chain of epochs of its box. An access to exactly that box only joins
 *    the chain. Any other write replaces what it covers with one region.
 *  - Its readers are the reads of any other box. They cut nothing, and may overlap.
 * An access that overlaps a whole subtree of either set waits for one join, which is kept until the subtree changes. */
#ifndef CORE_DATA_DEPENDENCIES_H
#define CORE_DATA_DEPENDENCIES_H

#include "core/data/geometry.h"
#include "core/graph/order.h"

struct buffer;
struct store;

struct region {
    struct box_node place;
    struct chain chain;
    struct epoch *join;  /* Of its subtree, unless that has changed. */
    struct data *handle; /* That has the same box, and keeps a pointer to it; or NULL. */
    /* Of a reader. */
    unsigned visits;     /* By writes, since it was last read. */
    unsigned bare_seals; /* The buffer's count at that read. */
    bool is_dropped;     /* By the plan at hand. */
};

/* A buffer has one for the program's order, and each task that has children on it has another. Only the first kind is
 * told of handles. Zeroed, with its graph, it is empty. */
struct dependencies {
    struct graph *graph;
    struct boxes reductions; /* Those that are open. */
    struct boxes writers, readers;
    struct boxes blank;  /* What has no value after the tasks submitted so far. */
    uint64_t accesses;   /* So far. */
    unsigned bare_seals; /* How often readers were sealed with no write to follow them. */
    unsigned swept;      /* How many regions the last sweep left. */
    bool has_joins;
};

/* How an access is ordered, beside its mode. */
enum manner {
    PLAINLY,
    MAY_LEAVE,    /* It may turn out to change nothing, so each region keeps its own validity. */
    DISCARDING,   /* A write that leaves no value. */
    WAITING_ONLY, /* It comes after all that overlaps its box, and nothing comes after it. */
};

/* A task's predecessors, while they are gathered. Its accesses may overlap only where all of them read. */
struct plan {
    struct worklist *work;
    struct store *store;
    bool is_short; /* Of memory. */
    uint8_t reach; /* The layer above's: where the data lies, as seen from the task that submits. */
    ARRAY(struct ordering) orderings;
    ARRAY(struct edge) edges;
    ARRAY(struct change {
        struct dependencies *order;
        struct box box;
        struct region *writer; /* That replaces those in the box. */
        struct region *reader; /* That is to go. */
        struct box_node *blank;
        bool has_blank;           /* The box is blank or not, as `blank` says. */
        struct data *overwritten; /* A handle that was the last to write where `writer` does, or NULL. */
    })
    changes;
};

void plan_gather(struct plan *plan, struct dependencies *order, const struct box *box, struct data *handle, int mode,
                 enum manner manner);
void plan_add_edge(struct plan *plan, struct epoch *epoch, bool reads);

/* Between order_create() and order_link(). Until then, nothing that a task could notice has changed. */
void plan_commit(struct plan *plan);

/* After order_link(), or in place of all three. Leaves the plan empty. */
void plan_end(struct plan *plan, bool is_committed);

/* Whether `test` says yes to any chain that such an access would wait on, in the mode that it would. */
bool dependencies_any(const struct dependencies *order, const struct box *box, int mode,
                      bool (*test)(const struct chain *chain, int mode));

static inline bool dependencies_have_value(const struct dependencies *dependencies, const struct box *box)
{
    return !dependencies->blank.root || !boxes_find(&dependencies->blank, box, NULL, NULL);
}

/* Marks the write that was just ordered on the box as giving its memory to the program; and asks if all is so. */
void dependencies_give_back(struct dependencies *order, const struct box *box, bool is_given_back);
bool dependencies_are_given_back(const struct dependencies *order, const struct box *box);

/* Makes a new buffer blank. False without memory. */
bool dependencies_start_blank(struct buffer *buffer);

/* As a handle goes; and as the buffer does. */
void dependencies_forget(struct data *handle);
void dependencies_destroy(struct dependencies *order);

#endif
