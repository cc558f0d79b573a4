/* Runs a task on the thread that submits it. */
#include "core/calls/guest.h"

#include "core/data/operations.h"
#include "core/graph/ticket.h"
#include "core/graph/wait.h"
#include "core/memory/residency.h"
#include "core/trace/trace.h"
#include "core/workers/job.h"

#include <stdlib.h>

void guest_step(struct agent *agent, struct task *task)
{
    struct fetch fetch = residency_claim_host(task, NULL);
    if (fetch.status) {
        task_end(agent, task, fetch.status, HEDDLE_HOST);
    } else if (!stream_park(agent, task, fetch.awaited)) {
        atomic_store(&task_ticket(task)->is_due, true);
        wait_announce(agent->runtime);
    }
}

/* Commuting and reducing need a worker's tokens and partials; updating the data in order gives a legal result too. */
static heddle_status read_arg(const heddle_access *theirs, heddle_access *ours)
{
    *ours = *theirs;
    struct data *data;
    heddle_status status = data_lock(ours->data, &data);
    if (status)
        return status;
    if (ours->mode == HEDDLE_COMMUTE || (ours->mode == HEDDLE_REDUCE && data->identity))
        ours->mode = HEDDLE_READ_WRITE;
    struct agent agent = {.runtime = data->slot.runtime};
    return order_leave(&agent, operation_check_wait(&agent, data, (int)ours->mode & HEDDLE_READ_WRITE));
}

static bool is_due_or_over(void *argument)
{
    const struct ticket *ticket = argument;
    return atomic_load(&ticket->is_due) || atomic_load(&ticket->is_answered);
}

static bool is_blocked(void *ticket)
{
    const struct task *task = ticket_task(ticket);
    return task && task->is_marked;
}

static void run(struct task *task)
{
    struct agent agent = {.runtime = task_runtime(task)};
    heddle_worker guest = {
        .runtime = agent.runtime, .index = -1, .gpu_index = HEDDLE_HOST, .name = "caller", .seat = {-1, -1}};
    heddle_status status = HEDDLE_NO_MEMORY;
    double since = agent.runtime->trace ? runtime_now(agent.runtime) : 0;
    if (!task_scratch(task) || (guest.scratch = aligned_alloc(POOL_ALIGNMENT, pool_add_size(0, task_scratch(task))))) {
        bool was_inside_task = is_inside_task;
        is_inside_task = true;
        task->code = job_run_on_cpu(task, &guest);
        is_inside_task = was_inside_task;
        status = task->code ? HEDDLE_TASK_FAILED : HEDDLE_OK;
    }
    free(guest.scratch);
    if (agent.runtime->trace)
        trace_ran_in_caller(task, since);
    task_end(&agent, task, status, HEDDLE_HOST);
    agent_finish(&agent);
}

static heddle_status see_through(heddle_task *handle)
{
    struct ticket *ticket = handle_slot(handle);
    const struct wait wait = {
        .is_over = is_due_or_over, .is_blocked = is_blocked, .argument = ticket, .seconds = HEDDLE_FOREVER};
    while (!is_due_or_over(ticket) && wait_until(ticket->slot.runtime, &wait) != HEDDLE_OK)
        if (heddle_task_cancel(handle) == HEDDLE_OK)
            return fail(HEDDLE_CANCELLED, "task \"%s\" was cancelled because it waits for this thread's own acquire",
                        ticket->kernel->desc.name);
    if (atomic_load(&ticket->is_due))
        run(ticket->task);
    return ticket_wait(ticket, is_inside_task ? 0 : HEDDLE_FOREVER);
}

heddle_status guest_run(const heddle_task_desc *desc, size_t access_size, heddle_status *outcome)
{
    heddle_task_desc own = *desc;
    size_t count = desc->args && desc->arg_count <= HEDDLE_MAX_ARGS ? desc->arg_count : 0; /* Or submit refuses it. */
    heddle_access args[count + 1];
    heddle_status status = HEDDLE_OK;
    for (size_t i = 0; i < count && !status; i++)
        status = read_arg((const heddle_access *)((const char *)desc->args + i * access_size), &args[i]);
    own.args = count > 0 ? args : NULL;

    heddle_task *handle;
    if (status || (status = submit_task(&own, sizeof *args, TASK_GUEST | TASK_SETTLES | TASK_IGNORED, &handle)))
        return status;
    *outcome = see_through(handle);
    heddle_task_release(handle);
    return HEDDLE_OK;
}
