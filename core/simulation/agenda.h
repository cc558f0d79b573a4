/* Virtual time: who acts next, and when. */
#ifndef CORE_SIMULATION_AGENDA_H
#define CORE_SIMULATION_AGENDA_H

#include <stdbool.h>
#include <stdint.h>

/* What would be a thread, or a stream on a device. Unless its step puts it back on the agenda, it sleeps. */
struct actor {
    void (*step)(struct actor *actor);
    bool is_due;
    double at;
    uint64_t turn;              /* Of two at the same time, the first to be added goes first. */
    struct actor *left, *right; /* In a skew heap. */
};

struct agenda {
    double now;
    double spent; /* On the host, by whoever acts now. A step takes effect at once, and its actor is busy afterwards. */
    uint64_t turns;
    struct actor *first;
};

/* No earlier than now. An actor that is due already keeps its time. */
void agenda_add(struct agenda *agenda, struct actor *actor, double at);

/* Moves the clock to the first actor, and has it take a step. False if none is due by `deadline`. */
bool agenda_step(struct agenda *agenda, double deadline);

#endif
