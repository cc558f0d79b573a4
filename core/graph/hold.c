/* Ends a held task once both Heddle and the program are done with it. */
#include "core/graph/hold.h"

#include "core/graph/order.h"
#include "core/trace/trace.h"

void hold_leave(struct agent *agent, struct ticket *hold)
{
    struct task *task = hold->task;
    if (atomic_fetch_sub(&hold->parties, 1) != 1)
        return;
    if (task->kernel->operation == OP_TASK)
        atomic_fetch_sub(&agent->runtime->deferred, 1);
    task_end(agent, task, task->code ? HEDDLE_TASK_FAILED : HEDDLE_OK, HEDDLE_HOST);
}

void hold_release(struct agent *agent, struct ticket *hold)
{
    if (hold->acquired) {
        list_remove(&agent->runtime->holds, &hold->of_runtime);
        list_remove(&((struct data *)handle_slot(hold->acquired))->holds, &hold->of_data);
    }
    if (agent->runtime->trace)
        trace_release(hold);
    hold_leave(agent, hold);
    ticket_release(hold);
}

struct ticket *hold_defer(struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    lock_take(&runtime->order);
    struct ticket *hold = ticket_create(runtime);
    if (hold) {
        ticket_attach(hold, task);
        poke(&hold->is_answered, true);
        atomic_fetch_add(&runtime->deferred, 1);
    }
    lock_give(&runtime->order);
    return hold;
}

void hold_returned(struct agent *agent, struct ticket *hold, int code)
{
    if (code) { /* It could not start what the task waits for, so nobody need release the hold. */
        lock_take(&agent->runtime->order);
        hold->task->code = code;
        if (atomic_load(&hold->parties) == 2)
            hold_release(agent, hold);
        lock_give(&agent->runtime->order);
    }
    hold_leave(agent, hold);
    ticket_disown(hold);
}

heddle_status heddle_hold_wait_for(heddle_hold *hold, double seconds)
{
    struct ticket *ticket;
    heddle_status status = ticket_check(hold, &ticket);
    return status ? status : ticket_wait(ticket, seconds);
}

static void spoil(struct ticket *hold, int code, const char *message)
{
    struct failures *failures = &hold->slot.runtime->failures;
    struct saved_error saved; /* The message may be heddle_error()'s. */
    error_save(&saved);
    if (hold->acquired) {
        error_set("the program's acquire failed with code %d%s%s", code, message ? ": " : "", message ? message : "");
        error_set_code(code);
        hold->failure = failure_record(failures, HEDDLE_TASK_FAILED, true);
    } else {
        error_set("%s", message ? message : "");
        poke(&hold->task->note, message ? failure_keep_note(failures) : 0);
        hold->task->code = code;
    }
    error_restore(&saved);
}

static heddle_status end_hold(heddle_hold *handle, int code, const char *message)
{
    heddle_status status = handle_lock(handle, "hold", "it was released");
    if (status)
        return status;
    struct ticket *hold = handle_slot(handle);
    struct agent agent = {.runtime = hold->slot.runtime};
    if (code)
        spoil(hold, code, message);
    if (hold->acquired)
        hold_withdraw(hold);
    atomic_fetch_add(&agent.runtime->releasing, 1);
    hold_release(&agent, hold);
    order_leave(&agent, HEDDLE_OK);
    atomic_fetch_sub(&agent.runtime->releasing, 1);
    return HEDDLE_OK;
}

heddle_status heddle_hold_release(heddle_hold *hold)
{
    return end_hold(hold, 0, NULL);
}

heddle_status heddle_hold_fail(heddle_hold *hold, int code, const char *message)
{
    return code ? end_hold(hold, code, message)
                : fail(HEDDLE_INVALID, "a hold cannot fail with code 0; give another, or release it");
}
