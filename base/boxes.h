/* A set of rectangles that finds those which overlap a given one: a treap whose nodes know their subtree's bounds. */
#ifndef BASE_BOXES_H
#define BASE_BOXES_H

#include <stdbool.h>
#include <stddef.h>

enum { COLUMNS, ROWS };

/* From `low` up to but not including `high`, along each axis. */
struct box {
    size_t low[2], high[2];
};

struct box_node {
    struct box box; /* Fixed while in a tree. */
    struct box bounds;
    struct box_node *child[2];
};

static inline size_t box_extent(const struct box *box, int axis)
{
    return box->high[axis] - box->low[axis];
}

static inline bool box_contains(const struct box *outer, const struct box *inner)
{
    return outer->low[ROWS] <= inner->low[ROWS] && inner->high[ROWS] <= outer->high[ROWS] &&
           outer->low[COLUMNS] <= inner->low[COLUMNS] && inner->high[COLUMNS] <= outer->high[COLUMNS];
}

/* A range of addresses, as a box. */
static inline struct box box_of_bytes(const void *start, size_t bytes)
{
    return (struct box){.low = {(size_t)start, 0}, .high = {(size_t)start + bytes, 1}};
}

void boxes_insert(struct box_node **tree, struct box_node *node);
void boxes_remove(struct box_node **tree, struct box_node *node);

/* The first node, in column-major order, that overlaps `box` and that `accept` (unless NULL) says yes to. */
struct box_node *boxes_find(struct box_node *tree, const struct box *box,
                            bool (*accept)(struct box_node *node, void *argument), void *argument);

#endif
