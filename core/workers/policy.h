/* The core's side of the scheduling policy: choosing it, calling its hooks, and standing in when it goes wrong. */
#ifndef CORE_WORKERS_POLICY_H
#define CORE_WORKERS_POLICY_H

#include "core/workers/worker.h"

/* Policies know a task by a name of their own. */
static inline heddle_sched_task *task_for_policy(struct task *task)
{
    return (heddle_sched_task *)task;
}

/* Finds the policy that the configuration names; and once the workers exist, starts it. */
heddle_status policy_choose(heddle_runtime *runtime, const heddle_config *config);
heddle_status policy_start(heddle_runtime *runtime);
void policy_stop(heddle_runtime *runtime);

/* Takes the policy's lock if it needs one. NULL, with nothing to leave, if it has been deposed. */
const heddle_policy *policy_enter(heddle_runtime *runtime);
void policy_leave(heddle_runtime *runtime);

/* The task is placeable, and no longer the caller's. */
void policy_offer(struct agent *agent, struct task *task);

/* Reports the policy by name, with heddle_error()'s message, and shares every task from now on. */
void policy_depose(heddle_runtime *runtime);

#define POLICY_TELL(runtime, hook, ...)                                                                                \
    do {                                                                                                               \
        if ((runtime)->chosen_policy->hook && policy_enter(runtime)) {                                                 \
            (runtime)->chosen_policy->hook(__VA_ARGS__);                                                               \
            policy_leave(runtime);                                                                                     \
        }                                                                                                              \
    } while (0)

static inline void policy_submitted(struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    POLICY_TELL(runtime, submitted, runtime->policy_state, task_for_policy(task));
}

static inline void policy_started(struct task *task, heddle_worker *worker)
{
    if (!(task->flags & TASK_IGNORED))
        POLICY_TELL(worker->runtime, started, worker->runtime->policy_state, task_for_policy(task), worker);
}

static inline void policy_retired(struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    if (!(task->flags & TASK_IGNORED))
        POLICY_TELL(runtime, retired, runtime->policy_state, task_for_policy(task));
}

/* Returns whether the policy has such a hook. */
static inline bool policy_idle(heddle_worker *worker)
{
    POLICY_TELL(worker->runtime, idle, worker->runtime->policy_state, worker);
    return worker->runtime->chosen_policy->idle;
}

#define PATROL_SECONDS 0.05

/* What a waiting thread has seen of the workers so far. */
struct patrol {
    uint64_t progress;
    int idle_looks;
};

/* Now and then while the program waits: tells the policy so, and frees tasks that it would keep for ever. */
void policy_patrol(heddle_runtime *runtime, struct patrol *patrol);

/* What a cost function answers for the task. */
double task_ask_cost(const struct task *task, const heddle_worker *worker, double (*cost)(const heddle_cost_query *));

/* Seconds by the kernel's cost function or its model; negative if neither knows. */
double task_predict(const struct task *task, const heddle_worker *worker);

#endif
