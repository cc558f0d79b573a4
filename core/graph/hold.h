/* Holds: tasks that end when the program says so. A hold is the ticket of an acquire, or of a deferred task. */
#ifndef CORE_GRAPH_HOLD_H
#define CORE_GRAPH_HOLD_H

#include "core/graph/agent.h"
#include "core/graph/ticket.h"

/* Heddle's side is done: the acquire is answered. */
void hold_leave(struct agent *agent, struct ticket *hold);

/* The program's side is done. Under the order lock. The task is alive until this has been called. */
void hold_release(struct agent *agent, struct ticket *hold);

/* False if it is too late: the acquire has been granted, or is about to be. */
static inline bool hold_withdraw(struct ticket *hold)
{
    return atomic_compare_exchange_strong(&hold->task->fate, &(unsigned char){FATE_OPEN}, FATE_CANCELLED);
}

/* On a CPU worker: in the task's function, NULL without memory; and when that has returned `code`. */
struct ticket *hold_defer(struct task *task);
void hold_returned(struct agent *agent, struct ticket *hold, int code);

#endif
