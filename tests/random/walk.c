/* Unfolds launches, loops and branches into their tasks. */
#include "tests/random/script.h"

static size_t times_visited(const struct walk *walk, const struct action *action, size_t side)
{
    if (action->kind == DO_CHOOSE)
        return !walk->follows_conditions || action->count == side;
    return side > 0 ? 0 : action->kind == DO_REPEAT && walk->follows_conditions ? action->count : 1;
}

void script_walk(struct walk *walk, const struct action *action) // NOLINT(misc-no-recursion): at most MAX_LEVELS deep.
{
    if (action->kind == DO_SUBMIT) {
        walk->visit(walk, action);
        return;
    }
    walk->conditions += action->kind != DO_LAUNCH;
    for (size_t side = 0; side < 2; side++) {
        const struct graph *graph = &walk->script->graphs[action->graphs[side]];
        for (size_t c = 0; c < times_visited(walk, action, side) * graph->count; c++)
            script_walk(walk, &graph->calls[c % graph->count]);
    }
    walk->conditions -= action->kind != DO_LAUNCH;
}
