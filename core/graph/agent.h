/* The life of a task after submit. Whichever thread lets a task take its next step takes it, as an agent. */
#ifndef CORE_GRAPH_AGENT_H
#define CORE_GRAPH_AGENT_H

#include "core/graph/task.h"

/* Each worker has one, and a call from the program makes one on its stack. Its list stands in for recursion, so a
 * million cancellations in a row need no stack. */
struct agent {
    heddle_runtime *runtime;
    heddle_worker *worker; /* NULL in a call from the program, where no callback may run. */
    struct task *first;    /* Those that can take a step. */
    struct task *offered;  /* To the policy, and not yet placed. */
    bool wants_next;       /* A CPU worker's task has just ended, */
    struct task *next;     /* and this is the successor that it runs itself. */
    atomic_uint retired;   /* And not yet counted in the runtime's. */
    struct slab_batch freed_tasks, freed_epochs;
};

/* The agent that is at work on this thread, if any. */
extern _Thread_local struct agent *current_agent;

static inline void agent_add(struct agent *agent, struct task *task)
{
    task->node.next = agent->first ? &agent->first->node : NULL;
    agent->first = task;
}

/* Takes every step on the list, and those that follow from them. With no lock held. */
void agent_run(struct agent *agent);

/* Runs the list, and makes what the agent has retired known. Before a worker idles, and before a call returns. */
void agent_finish(struct agent *agent);

/* Sets the stage, and returns true if all predecessors have really ended. If not, the task is no longer the caller's:
 * the agent that ends the last of them goes on from that stage. */
bool task_settle(struct task *task, enum stage stage);

/* Lets successors be placed behind the task, which is at `at` on a stream. Returns how many are waiting. */
unsigned task_issued(struct agent *agent, struct task *task, stamp at);

/* Starts moving the task's successors into this core's cache, so that a launch hides the time that takes. */
void task_warm_successors(const struct task *task);

/* Nothing of the task runs any more, or ever will. `gpu` is where a `failure` other than HEDDLE_OK came about. */
void task_end(struct agent *agent, struct task *task, heddle_status failure, int gpu);

/* Sets the message for a task that did not succeed. */
void task_explain(const heddle_kernel *kernel, heddle_status status, cause why);

#endif
