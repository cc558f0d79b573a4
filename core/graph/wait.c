/* Sleeping until there is news, with an eye out for waits that would never end. */
#include "core/graph/wait.h"

#include "core/graph/deadlock.h"
#include "core/simulation/simulation.h"
#include "core/trace/trace.h"
#include "core/workers/policy.h"

#include <limits.h>
#include <math.h>
#include <sched.h>

#define SPIN_SECONDS 50e-6
/* Workers that retire nothing for this long may be waiting for the submitter itself. */
#define STALL_SECONDS 1.0
#define MOST_DOOMED_BYTES ((size_t)1 << 30)

_Thread_local bool is_inside_task;

void wait_announce(heddle_runtime *runtime)
{
    if (atomic_load(&runtime->listeners) > 0) {
        atomic_fetch_add(&runtime->news, 1);
        futex_wake(&runtime->news, INT_MAX);
    }
}

void wait_count_retired(heddle_runtime *runtime, unsigned count)
{
    if (atomic_fetch_add(&runtime->retired, count) + count >= atomic_load(&runtime->retired_goal)) {
        atomic_store(&runtime->retired_goal, UINT64_MAX);
        wait_announce(runtime);
    }
}

/* Whether at most `allowed` tasks are pending. If not, it will be news when those submitted so far have got there. */
static bool pending_is_at_most(heddle_runtime *runtime, uint64_t allowed)
{
    for (;;) {
        uint64_t retired = atomic_load(&runtime->retired), submitted = atomic_load(&runtime->submitted);
        if (submitted - retired <= allowed)
            return true;
        uint64_t goal = submitted - allowed, set = atomic_load(&runtime->retired_goal);
        while (goal < set && !atomic_compare_exchange_weak(&runtime->retired_goal, &set, goal))
            continue;
        if (atomic_load(&runtime->retired) < goal)
            return false;
    }
}

/* Returns whether the wait is over, after at most `seconds`. */
static bool listen(heddle_runtime *runtime, const struct wait *wait, double seconds)
{
    atomic_fetch_add(&runtime->listeners, 1);
    unsigned news = atomic_load(&runtime->news);
    bool is_over = wait->is_over(wait->argument);
    if (!is_over)
        futex_sleep(&runtime->news, news, seconds);
    atomic_fetch_sub(&runtime->listeners, 1);
    return is_over || wait->is_over(wait->argument);
}

heddle_status wait_check_thread(void)
{
    if (is_inside_task)
        return fail(HEDDLE_INVALID, "a task or a callback must not wait, since that could stop all workers; submit a "
                                    "task that depends on the result, or use the asynchronous call");
    return HEDDLE_OK;
}

static heddle_status check_own_acquires(heddle_runtime *runtime, const struct wait *wait)
{
    if (!wait->is_blocked && !wait->is_for_all_tasks)
        return HEDDLE_OK;
    lock_take(&runtime->order);
    heddle_status status = deadlock_check(runtime, wait->is_blocked, wait->argument);
    lock_give(&runtime->order);
    return status;
}

static heddle_status check_all_acquires(heddle_runtime *runtime)
{
    lock_take(&runtime->order);
    heddle_status status = deadlock_check_all(runtime);
    lock_give(&runtime->order);
    return status;
}

heddle_status wait_until(heddle_runtime *runtime, const struct wait *wait)
{
    if (isnan(wait->seconds))
        return fail(HEDDLE_INVALID, "the timeout is not a number; give seconds, or HEDDLE_FOREVER");
    heddle_status status = wait->seconds == 0 ? HEDDLE_OK : wait_check_thread();
    if (status || wait->is_over(wait->argument))
        return status;

    if (runtime->simulation)
        return (status = check_own_acquires(runtime, wait)) ? status : simulation_wait(runtime, wait);

    double now = clock_now(), spin_end = now + SPIN_SECONDS, next_patrol = now;
    double deadline = wait->seconds < 0 ? INFINITY : now + wait->seconds;
    struct patrol patrol = {0};
    do {
        if (now >= next_patrol) {
            if ((status = check_own_acquires(runtime, wait)))
                return status;
            if (!is_inside_task)
                policy_patrol(runtime, &patrol);
            if (wait->is_alone && patrol.idle_looks > 1 && (status = check_all_acquires(runtime)))
                return status;
            next_patrol = now + PATROL_SECONDS;
        }
        if (now < spin_end ? (sched_yield(), wait->is_over(wait->argument))
                           : listen(runtime, wait, fmin(deadline, next_patrol) - now))
            return HEDDLE_OK;
    } while ((now = clock_now()) < deadline);
    return fail(HEDDLE_TIMEOUT, "still waiting after %g s; heddle_dump() shows for what", wait->seconds);
}

static bool nothing_is_pending(void *runtime)
{
    return pending_is_at_most(runtime, 0);
}

heddle_status wait_for_all(heddle_runtime *runtime, double seconds, bool is_alone)
{
    return wait_until(runtime, &(struct wait){.is_over = nothing_is_pending,
                                              .is_for_all_tasks = true,
                                              .is_alone = is_alone,
                                              .argument = runtime,
                                              .seconds = seconds});
}

heddle_status heddle_wait_all_for(heddle_runtime *runtime, double seconds)
{
    heddle_status status = runtime_check(runtime);
    double since = !status && runtime->trace ? runtime_now(runtime) : 0;
    if (status || (status = wait_for_all(runtime, seconds, false)))
        return status;
    if (runtime->trace)
        trace_waited(runtime, NULL, since);
    return failure_report(&runtime->failures, &runtime->failures.report);
}

void wait_count_doomed(heddle_runtime *runtime, size_t bytes)
{
    if (atomic_fetch_add(&runtime->doomed_bytes, bytes) + bytes > MOST_DOOMED_BYTES)
        poke(&runtime->unthrottled_up_to, 0);
}

/* Room for a quarter of the window, so that the submitter is woken rarely. */
static bool has_room(void *argument)
{
    heddle_runtime *runtime = argument;
    size_t window = runtime->config.pending_window;
    return pending_is_at_most(runtime, window - (window + 3) / 4) &&
           atomic_load(&runtime->doomed_bytes) <= MOST_DOOMED_BYTES;
}

uint64_t wait_count_pending(heddle_runtime *runtime)
{
    uint64_t retired = atomic_load(&runtime->retired);
    for (int i = 0; i < runtime_worker_count(runtime); i++)
        retired += atomic_load(&runtime->workers[i].agent.retired);
    return atomic_load(&runtime->submitted) - retired;
}

/* Returns false, and stops waiting, when pending work cannot advance. */
static bool wait_while_advancing(heddle_runtime *runtime)
{
    const struct wait wait = {.is_over = has_room, .argument = runtime};
    if (runtime->simulation)
        return simulation_run_until(runtime, &wait);
    uint64_t progress = workers_progress(runtime);
    double last_progress = clock_now();
    for (int idle_looks = 0; !listen(runtime, &wait, idle_looks ? 1e-3 : 5e-3);) {
        uint64_t latest = workers_progress(runtime);
        if (latest != progress)
            last_progress = clock_now();
        bool is_idle = latest == progress && workers_are_idle(runtime) && !peek(&runtime->deferred);
        idle_looks = is_idle ? idle_looks + 1 : 0;
        progress = latest;
        bool may_go_on = wait_count_pending(runtime) < runtime->config.pending_cap;
        if (idle_looks == 2 || clock_now() - last_progress > (may_go_on ? 1 : 5) * STALL_SECONDS)
            return false;
    }
    return true;
}

static bool is_full(heddle_runtime *runtime)
{
    return wait_count_pending(runtime) >= runtime->config.pending_window ||
           peek(&runtime->doomed_bytes) > MOST_DOOMED_BYTES;
}

heddle_status wait_refuse_if_full(heddle_runtime *runtime)
{
    bool is_far_from_full = peek(&runtime->submitted) - peek(&runtime->retired) < runtime->config.pending_window &&
                            peek(&runtime->doomed_bytes) <= MOST_DOOMED_BYTES;
    if (is_far_from_full || !is_full(runtime))
        return HEDDLE_OK;
    atomic_fetch_add(&runtime->refused, 1);
    return fail(HEDDLE_BUSY, "the window of %zu pending tasks is full; drop the task, or submit it again later",
                runtime->config.pending_window);
}

heddle_status wait_throttled(heddle_runtime *runtime)
{
    uint64_t window = runtime->config.pending_window, cap = runtime->config.pending_cap;
    if (is_full(runtime) && !is_inside_task && !wait_while_advancing(runtime)) {
        /* Each stall doubles the allowance, so that few are spent on the way to the cap. */
        window = 2 * wait_count_pending(runtime) > window ? 2 * wait_count_pending(runtime) : window;
    }
    uint64_t retired = atomic_load(&runtime->retired);
    if (atomic_load(&runtime->submitted) - retired >= cap && wait_count_pending(runtime) >= cap)
        return fail(HEDDLE_LIMIT,
                    "%zu tasks are pending and submit cannot wait for them here; release what they wait for, submit "
                    "fewer from inside tasks, or raise pending_cap",
                    (size_t)cap);
    poke(&runtime->unthrottled_up_to, retired + (window < cap ? window : cap));
    return HEDDLE_OK;
}
