/* Offers tasks to the policy, and watches that it keeps its side of the contract. */
#include "core/workers/policy.h"

#include "core/gpu/gpu.h"

/* A waiting thread that finds all workers idle this many times in a row, with tasks held, stops waiting for the policy.
 */
enum { IDLE_LOOKS = 4 };

void policy_leave(heddle_runtime *runtime)
{
    if (!(runtime->chosen_policy->flags & HEDDLE_POLICY_CONCURRENT))
        lock_give(&runtime->policy_lock);
}

const heddle_policy *policy_enter(heddle_runtime *runtime)
{
    if (!(runtime->chosen_policy->flags & HEDDLE_POLICY_CONCURRENT))
        lock_take(&runtime->policy_lock);
    const heddle_policy *policy = atomic_load(&runtime->policy);
    if (!policy)
        policy_leave(runtime);
    return policy;
}

void policy_depose(heddle_runtime *runtime)
{
    if (!atomic_exchange(&runtime->policy, NULL))
        return;
    error_set("policy \"%s\" %s; eager has taken over", runtime->chosen_policy->name, heddle_error());
    failure_record(&runtime->failures, HEDDLE_BAD_POLICY, true);
    warning_add(&runtime->failures, heddle_error()); /* A wait reports only the first failure. */
    atomic_store(&runtime->policy_holds_tasks, true);
}

static void nudge_fitting(heddle_runtime *runtime, device_set fits)
{
    for (heddle_worker *worker = runtime->workers; worker < runtime->workers + runtime_worker_count(runtime); worker++)
        if (fits & device_bit(worker->gpu_index))
            worker_nudge(worker);
}

static heddle_worker *only_worker(const struct task *task, device_set fits)
{
    heddle_runtime *runtime = task_runtime(task);
    if (fits == HOST_BIT)
        return task->flags & TASK_PINNED || runtime->cpu_count == 1 ? &runtime->workers[task->pinned_cpu] : NULL;
    return fits & (fits - 1) ? NULL : runtime->gpus[__builtin_ctzll(fits) - 1].worker;
}

void policy_offer(struct agent *agent, struct task *task)
{
    heddle_runtime *runtime = agent->runtime;
    device_set fits = task_fits(task);
    if (!fits && task->flags & TASK_GRAPH) { /* Its last GPU went just now, so it will go task by task. */
        agent_add(agent, task);
        return;
    }
    if (!fits) {
        task_end(agent, task, HEDDLE_DEVICE_LOST, HEDDLE_HOST);
        return;
    }
    heddle_worker *only = only_worker(task, fits);
    bool is_asked = !(task->flags & TASK_IGNORED) && (!only || runtime->chosen_policy->flags & HEDDLE_POLICY_SEES_ALL);
    const heddle_policy *policy = is_asked ? policy_enter(runtime) : NULL;
    if (!policy) {
        if (only)
            workers_place(task, only);
        else
            workers_share(task, fits);
        return;
    }
    agent->offered = task;
    publish(&task->stage, STAGE_HELD);
    policy->placeable(runtime->policy_state, task_for_policy(task));
    policy_leave(runtime);
    if (!agent->offered)
        return;
    agent->offered = NULL;
    if (!peek(&runtime->policy_holds_tasks))
        atomic_store(&runtime->policy_holds_tasks, true);
    if (policy->idle)
        nudge_fitting(runtime, fits);
}

static void free_if_held(struct task *task, void *agent)
{
    if (atomic_load(&task->stage) != STAGE_HELD)
        return;
    error_set("kept task \"%s\" while the program waited and every worker was idle", task->kernel->desc.name);
    policy_depose(task_runtime(task));
    if (atomic_compare_exchange_strong(&task->stage, &(unsigned char){STAGE_HELD}, STAGE_SETTLING))
        agent_add(agent, task);
}

void policy_patrol(heddle_runtime *runtime, struct patrol *patrol)
{
    uint64_t progress = workers_progress(runtime);
    patrol->idle_looks = progress == patrol->progress && workers_are_idle(runtime) ? patrol->idle_looks + 1 : 0;
    patrol->progress = progress;
    if (atomic_load(&runtime->policy_holds_tasks) &&
        patrol->idle_looks >= (atomic_load(&runtime->policy) ? IDLE_LOOKS : 1)) {
        struct agent agent = {.runtime = runtime};
        lock_take(&runtime->order);
        tasks_each(runtime, free_if_held, &agent);
        lock_give(&runtime->order);
        agent_finish(&agent);
        patrol->idle_looks = 0;
    }
    POLICY_TELL(runtime, waiting, runtime->policy_state);
    if (runtime->chosen_policy->waiting && runtime->chosen_policy->idle)
        nudge_fitting(runtime, ~(device_set)0);
}
