/* The treap behind boxes.h. Its depth, and so the recursion's, is logarithmic. NOLINTBEGIN(misc-no-recursion) */
#include "base/boxes.h"

#include <stdint.h>

static uint64_t weight(const struct box_node *node)
{
    uint64_t x = (uintptr_t)node * 0x9e3779b97f4a7c15U;
    return (x ^ (x >> 32)) * 0xd6e8feb86659fd93U;
}

static bool follows(const struct box_node *a, const struct box_node *b)
{
    for (int axis = 0; axis < 2; axis++)
        if (a->box.low[axis] != b->box.low[axis])
            return a->box.low[axis] > b->box.low[axis];
    return (uintptr_t)a > (uintptr_t)b;
}

static bool overlap(const struct box *a, const struct box *b)
{
    return a->low[0] < b->high[0] && b->low[0] < a->high[0] && a->low[1] < b->high[1] && b->low[1] < a->high[1];
}

static struct box_node *rebound(struct box_node *node)
{
    node->bounds = node->box;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; node->child[side] && axis < 2; axis++) {
            const struct box *below = &node->child[side]->bounds;
            if (below->low[axis] < node->bounds.low[axis])
                node->bounds.low[axis] = below->low[axis];
            if (below->high[axis] > node->bounds.high[axis])
                node->bounds.high[axis] = below->high[axis];
        }
    return node;
}

void boxes_insert(struct box_node **tree, struct box_node *node)
{
    struct box_node *top = *tree;
    if (!top) {
        node->child[0] = node->child[1] = NULL;
        *tree = rebound(node);
        return;
    }
    bool side = follows(node, top);
    boxes_insert(&top->child[side], node);
    struct box_node *child = top->child[side];
    if (weight(child) > weight(top)) {
        top->child[side] = child->child[!side];
        child->child[!side] = rebound(top);
        top = child;
    }
    *tree = rebound(top);
}

static struct box_node *join(struct box_node *left, struct box_node *right)
{
    if (!left || !right)
        return left ? left : right;
    if (weight(left) > weight(right)) {
        left->child[1] = join(left->child[1], right);
        return rebound(left);
    }
    right->child[0] = join(left, right->child[0]);
    return rebound(right);
}

void boxes_remove(struct box_node **tree, struct box_node *node)
{
    if (*tree == node) {
        *tree = join(node->child[0], node->child[1]);
        return;
    }
    boxes_remove(&(*tree)->child[follows(node, *tree)], node);
    rebound(*tree);
}

struct box_node *boxes_find(struct box_node *tree, const struct box *box,
                            bool (*accept)(struct box_node *node, void *argument), void *argument)
{
    for (; tree && overlap(&tree->bounds, box); tree = tree->child[1]) {
        struct box_node *found = boxes_find(tree->child[0], box, accept, argument);
        if (found)
            return found;
        if (overlap(&tree->box, box) && (!accept || accept(tree, argument)))
            return tree;
    }
    return NULL;
}
/* NOLINTEND(misc-no-recursion) */
