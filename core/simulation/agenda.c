/* Keeps the actors that are due in order of time. */
#include "core/simulation/agenda.h"

#include <stddef.h>

static struct actor *meld(struct actor *a, struct actor *b)
{
    struct actor *root = NULL, **end = &root;
    while (a && b) {
        bool a_is_first = a->at != b->at ? a->at < b->at : a->turn < b->turn;
        struct actor *first = a_is_first ? a : b;
        b = a_is_first ? b : a;
        a = first->right;
        first->right = first->left;
        *end = first;
        end = &first->left;
    }
    *end = a ? a : b;
    return root;
}

void agenda_add(struct agenda *agenda, struct actor *actor, double at)
{
    if (actor->is_due)
        return;
    *actor = (struct actor){
        .step = actor->step, .is_due = true, .at = at > agenda->now ? at : agenda->now, .turn = agenda->turns++};
    agenda->first = meld(agenda->first, actor);
}

bool agenda_step(struct agenda *agenda, double deadline)
{
    struct actor *actor = agenda->first;
    if (!actor || actor->at > deadline)
        return false;
    agenda->first = meld(actor->left, actor->right);
    agenda->now = actor->at;
    actor->is_due = false;
    agenda->spent = 0;
    actor->step(actor);
    agenda->spent = 0;
    return true;
}
