/* Joins the data's plan, the graph's order, the models, the observer and the policy, for one task. */
#include "core/api/append.h"

#include "core/api/claim.h"
#include "core/api/nest.h"
#include "core/api/throttle.h"
#include "core/data/reduction.h"
#include "core/models/models.h"
#include "core/workers/policy.h"

/* The task before may have retired, but its memory is still a task's; only another shard's thread could be making a new
 * one there. */
static bool can_tell_last_task(const struct data *data, const struct task *task)
{
    return data->last_task && data->last_shard == task->shard && data->last_task->id == data->last_id;
}

/* Tells eviction when the data is needed next. */
static void note_uses(struct task *task, const struct plan *plan)
{
    for (int i = 0; plan && i < plan->changes.count; i++) {
        const struct data *data = plan->changes.items[i].overwritten;
        if (data && can_tell_last_task(data, task))
            poke(&data->last_access->next_use, (int)(data->last_id - task->id));
    }
    for (struct access *access = task->accesses; access < task->accesses + task->access_count; access++) {
        struct data *data = access->data;
        if (access->is_repeat || access->mode == HEDDLE_REDUCE)
            continue;
        if (can_tell_last_task(data, task))
            poke(&data->last_access->next_use, (int)(task->id - data->last_id));
        if (peek(&data->next_use) == NO_NEXT_USE)
            poke(&data->next_use, task->id);
        data->last_task = task;
        data->last_shard = task->shard;
        data->last_id = task->id;
        data->last_access = access;
    }
}

static void set_workers(struct task *task, const heddle_task_desc *desc)
{
    int cpus = task_workers(task)->cpu_count, most = desc->max_cores > desc->cores ? desc->max_cores : desc->cores;
    task_extras(task)->pinned_cpu = (uint16_t)(desc->worker ? desc->worker->index : 0);
    task_extras(task)->preferred = (uint16_t)(desc->preferred ? desc->preferred->index + 1 : 0);
    task_extras(task)->least_cores = (uint16_t)(desc->cores < 1 ? 1 : desc->cores < cpus ? desc->cores : cpus);
    task_extras(task)->most_cores = (uint16_t)(most < cpus ? most : cpus);
}

/* If it `is_simple`, there is no observer, and the regions stay as they are. */
static bool append_behind(struct worklist *work, const struct request *request, const struct predecessors *predecessors,
                          bool is_simple)
{
    struct core *core = core_of(work->graph);
    struct shard *shard = work_shard(work);
    struct task *task = order_create(shard, request, predecessors);
    if (!task)
        return false;
    if (request->flags & (TASK_PINNED | TASK_WIDE | TASK_PREFERS))
        set_workers(task, request->desc);
    if (peek(&core->workers.times_tasks) && task_kernel(task)->model &&
        (!(request->flags & TASK_LOCAL) || core->graph.observer || core->workers.is_calibrating))
        task->model = task_find_model(task, task_kernel(task)->model);
    if (task->model && core->workers.is_calibrating)
        models_expect(task->model, request->fits);
    if (task->priority && !peek(&core->workers.has_priorities))
        poke(&core->workers.has_priorities, true);
    if (request->fits > HOST_BIT)
        note_uses(task, is_simple ? NULL : work_plan(work));
    if (task_is_large(task))
        throttle_count_given_up(core, 0);
    if (!is_simple)
        OBSERVE(core->graph.observer, submitted, task, request);
    if (!is_simple && work_plan(work)->changes.count > 0)
        plan_commit(work_plan(work));
    uint64_t met = order_link(shard, task, request, predecessors);
    if (!request->type->kind->is_operation && !(request->flags & TASK_IGNORED))
        policy_submitted(task);
    if (request->flags & TASK_GATED)
        order_hold_back(task, met);
    else if (is_simple && request->flags & TASK_LOCAL) /* It waits for nothing. */
        workers_push_child(task);
    else
        order_release(work, task, met);
    return true;
}

/* Children that only CPUs can run are best run where they were made, newest first, so the policy is not asked. */
static void make_child(const struct worklist *work, struct request *request, unsigned reach)
{
    const heddle_task_desc *desc = request->desc;
    request->scope = work->scope;
    request->flags |= (reach & ~REACH_ARGUMENT ? 0 : TASK_INNER) | (reach & REACH_WRITTEN ? TASK_GATED : 0);
    if (request->fits == HOST_BIT && !(desc && desc->priority && desc->priority != work->scope->priority))
        request->flags |= TASK_LOCAL | TASK_IGNORED;
    else if (!(core_of(work->graph)->workers.chosen_policy->flags & HEDDLE_POLICY_KNOWS_PARENTS))
        request->flags |= TASK_IGNORED;
    if (!request->type->kind->is_operation &&
        (request->flags & (TASK_LOCAL | TASK_PINNED | TASK_PREFERS)) != TASK_LOCAL)
        work->scope->has_distant_children = true;
}

bool append_on_chains(struct worklist *work, const struct request *request, const struct ordering *orderings,
                      size_t count)
{
    return append_behind(work, request, &(struct predecessors){orderings, count, NULL, 0}, false);
}

bool append_gathered(struct worklist *work, const struct request *request)
{
    struct plan *plan = work_plan(work);
    const struct predecessors predecessors = {plan->orderings.items, (size_t)plan->orderings.count, plan->edges.items,
                                              (size_t)plan->edges.count};
    struct request own = *request;
    /* A task is a child unless all its data is another's; an operation only if its data is an argument. */
    if (work->scope && (request->type->kind->is_operation ? plan->reach & REACH_ARGUMENT : plan->reach != REACH_OTHERS))
        make_child(work, &own, plan->reach);
    bool is_appended = !plan->is_short && append_behind(work, &own, &predecessors, false);
    if (plan->edges.count > 0 || plan->changes.count > 0 || !is_appended)
        plan_end(plan, is_appended);
    plan->orderings.count = 0;
    plan->reach = 0;
    return is_appended;
}

void append_gather_past_claims(struct worklist *work, struct buffer *buffer, const struct box *box, struct data *handle,
                               int mode, enum manner manner)
{
    struct plan *plan = work_plan(work);
    unsigned reach;
    struct dependencies *order = nest_locate(work, buffer, box, &reach);
    plan->work = work;
    plan->reach |= (uint8_t)reach;
    if (handle && handle->maker)
        nest_note_use(work, handle);
    if (reach == REACH_OTHERS)
        buffer->is_shared = true;
    plan_gather(plan, order, box, reach & REACH_ARGUMENT ? NULL : handle, mode, manner);
}

void append_gather(struct worklist *work, struct buffer *buffer, const struct box *box, struct data *handle, int mode,
                   enum manner manner)
{
    append_gather_past_claims(work, buffer, box, handle, mode, manner);
    if (buffer->claims.first && manner != DISCARDING)
        claims_await(work_plan(work), buffer, box, mode);
}

bool append(struct worklist *work, const struct request *request, enum manner manner)
{
    struct plan *plan = work_plan(work);
    EACH_ACCESS (access, request) {
        struct data *data = access_named(access);
        append_gather(work, data->buffer, &data->place.box, data, access->mode, manner);
        if (request->flags & TASK_SETS_LENGTHS && access->mode & HEDDLE_WRITE) /* Its memory may move. */
            claims_await(plan, data->buffer, NULL, access->mode);
    }
    if (request->gate)
        append_gather(work, request->gate->buffer, &request->gate->place.box, request->gate, HEDDLE_READ, PLAINLY);
    return append_gathered(work, request);
}

/* What follows is append() once more, with all that a simple task cannot have left to the compiler to fold away. */
static bool append_simple_as(struct worklist *work, const struct simple_task *simple, size_t count, bool is_child)
{
    const heddle_task_desc desc = {
        .params = simple->desc->params, .params_size = simple->desc->params_size, .priority = simple->desc->priority};
    struct request request = {&simple->kernel->type, simple->accesses, count, simple->fits, .desc = &desc};
    if (is_child)
        make_child(work, &request, 0);
    return append_behind(work, &request, &(struct predecessors){simple->orderings, count, NULL, 0}, true);
}

__attribute__((flatten)) bool append_simple(struct worklist *work, const struct simple_task *simple)
{
    return work->scope ? append_simple_as(work, simple, 0, true)
                       : append_simple_as(work, simple, simple->desc->arg_count, false);
}
