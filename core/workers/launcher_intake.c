/* A launcher takes tasks ahead of time, reserves their memory, and starts their copies. */
#include "core/data/reduction.h"
#include "core/graph/commute.h"
#include "core/memory/residency.h"
#include "core/workers/launcher.h"
#include "core/workers/policy.h"

#define UNKNOWN_SECONDS 50e-6 /* What a task is taken to cost before it has been timed. */
#define LEAST_SECONDS 2e-6
#define LEAST_BATCHED_SECONDS 0.2e-6
#define GATHER_SECONDS 9e-3
#define STAGING_SECONDS 5e-3 /* Staged copies reach the link's speed only with this much of them under way. */
#define STALL_RETRY_SECONDS 50e-6

enum { MOST_RESERVED = 64, MOST_RESERVED_IF_SHORT = 12, MOST_GATHERED = 2 * MOST_BATCHED, UPLOADS_PER_ISSUE = 64 };

/* How many more tasks it could take: up to `least`, or as many as keep it within the window. */
static int room_for(const struct launcher *launcher, int least, double window)
{
    int count = launcher->reserved_count + launcher->launch_count - launcher->runs.open_count;
    double seconds = launcher->reserved_seconds + launcher_issued_seconds(launcher);
    if (launcher->stalled || launcher->reserved_count >= MOST_RESERVED)
        return 0;
    if (peek(&launcher->urgent))
        return MOST_RESERVED - launcher->reserved_count;
    int by_time = seconds >= window ? 0 : count == 0 ? 1 : 1 + (int)((window - seconds) / (seconds / count));
    return least - count > by_time ? least - count : by_time;
}

int launcher_room(const struct launcher *launcher)
{
    if (launcher->blocking_count > 0)
        return 0;
    if (launcher->batchable_count > 0 && !launcher->stalled && launcher->reserved_seconds < WINDOW_SECONDS)
        return MOST_GATHERED - launcher->reserved_count;
    return room_for(launcher, LEAST_SHARED, WINDOW_SECONDS);
}

void launcher_turn_away(struct launcher *launcher, struct task *task, heddle_status status)
{
    struct worklist *work = &launcher->worker->work;
    poke(&task->fits, peek(&task->fits) & ~device_bit(launcher->gpu->index));
    if (!task_work_kind(task)->run || !(task_fits(task) || task_work_kind(task)->needs_no_worker)) {
        task_end(work, task, status, launcher->gpu->index);
        return;
    }
    commute_give(work, task);
    task->has_partial = false;
    task_move(task, STAGE_SETTLING);
    worklist_add(work, task);
}

static void add_reserved(struct launcher *launcher, struct task *task)
{
    struct precedence precedence = task_precedence(task);
    struct list_node *previous = launcher->last_reserved ? &launcher->last_reserved->node : launcher->reserved.first;
    while (previous && previous->next && precedes(task_precedence(task_of(previous->next)), precedence))
        previous = previous->next;
    while (previous && precedes(precedence, task_precedence(task_of(previous))))
        previous = previous->previous;
    list_insert_after(&launcher->reserved, previous, &task->node);
    launcher->last_reserved = task;
    launcher->batchable_count += task_is_batchable(task, launcher);
    launcher->blocking_count += task_work_kind(task)->may_block; /* Until it is dismissed, or its flight retires. */
    launcher->reserved_count++;
    launcher->reserved_seconds += task->cost;
}

void launcher_remove_reserved(struct launcher *launcher, struct task *task)
{
    list_remove(&launcher->reserved, &task->node);
    launcher->last_reserved = NULL;
    launcher->batchable_count -= task_is_batchable(task, launcher);
    launcher->reserved_seconds = --launcher->reserved_count > 0 ? launcher->reserved_seconds - task->cost : 0;
}

/* Returns false if the task has stalled. */
static bool reserve_and_fetch(struct launcher *launcher, struct task *task)
{
    if (gpu_is_lost(launcher->gpu)) {
        launcher_turn_away(launcher, task, HEDDLE_DEVICE_LOST);
        return true;
    }
    if (task_is_cancelled(task)) {
        task_end(&launcher->worker->work, task, HEDDLE_OK, launcher->gpu->index);
        return true;
    }
    if (!commute_take(task))
        return true;
    if (task->flags & TASK_REDUCES)
        reduction_claim(task, launcher->worker->index);
    task_move(task, STAGE_FETCHING);

    bool is_hint = !task_work_kind(task)->run, is_idle = launcher->reserved_count == 0 && launcher->issued_count == 0;
    enum reservation reservation =
        residency_reserve(launcher->memory, task, launcher->worker->index, is_idle && !is_hint);
    if (is_hint && reservation == RESERVE_LATER) /* It is not worth waiting for. */
        reservation = RESERVE_NEVER;
    if (reservation == RESERVED && task_work_kind(task)->accepts &&
        !task_work_kind(task)->accepts(task, launcher->worker)) {
        lock_take(&launcher->memory->all->residency);
        residency_unpin(launcher->memory, task, launcher->worker->index);
        lock_give(&launcher->memory->all->residency);
        reservation = RESERVE_NEVER;
    }

    if (reservation == RESERVE_NEVER) {
        launcher_turn_away(launcher, task, gpu_is_lost(launcher->gpu) ? HEDDLE_DEVICE_LOST : HEDDLE_NO_MEMORY);
    } else if (reservation == RESERVED) {
        double seconds = is_hint ? 0 : task_predict(task, launcher->worker);
        double least = task_is_batchable(task, launcher) ? LEAST_BATCHED_SECONDS : LEAST_SECONDS;
        task->cost = (float)(seconds < 0 ? UNKNOWN_SECONDS : seconds < least ? least : seconds);
        add_reserved(launcher, task);
    } else {
        launcher->stalled = task;
        launcher->stalled_until = graph_now(launcher->worker->work.graph) + STALL_RETRY_SECONDS;
    }
    return reservation != RESERVE_LATER;
}

/* Where memory is short, fetching far ahead would evict what nearer tasks need. */
static bool may_reserve(const struct launcher *launcher)
{
    const struct pool *pool = &launcher->memory->pool;
    bool goes_further = stream_is_busy(&launcher->gpu->streams[LANE_STAGED_IN]) &&
                        (peek(&pool->size) < pool->budget / 2 || launcher->reserved_count < MOST_RESERVED_IF_SHORT);
    return room_for(launcher, LEAST_ISSUED + LEAST_RESERVED, goes_further ? STAGING_SECONDS : 2 * WINDOW_SECONDS) > 0;
}

static struct task *take_next(struct launcher *launcher)
{
    bool may_ask_policy = launcher->has_news && launcher->worker->workers->chosen_policy->idle;
    if (!may_ask_policy && !worker_has_queued(launcher->worker))
        return NULL;
    /* To find company for a batchable task it looks further ahead, and leaves the window to limit what it issues. */
    bool gathers = launcher->batchable_count > 0 && launcher->reserved_count < MOST_GATHERED &&
                   launcher->reserved_seconds < GATHER_SECONDS;
    int asked = peek(&launcher->prefetch);
    if (asked ? launcher->reserved_count >= asked || launcher->reserved_count >= MOST_RESERVED
              : !gathers && !may_reserve(launcher))
        return NULL;
    bool takes_shared = launcher_room(launcher) > 0;
    struct task *task = worker_take(launcher->worker, takes_shared);
    if (!task && may_ask_policy && takes_shared && !gpu_is_lost(launcher->gpu) && policy_idle(launcher->worker))
        task = worker_take(launcher->worker, true);
    return task;
}

bool launcher_reserve_queued(struct launcher *launcher)
{
    if (launcher->stalled && launcher->stalled_until > 0 &&
        graph_now(launcher->worker->work.graph) < launcher->stalled_until)
        return false;
    bool has_moved = false;
    /* Enqueuing many takes long enough for the device to idle. */
    uint64_t uploads = peek(&launcher->gpu->streams[LANE_IN].issued);
    do {
        struct task *task = launcher->stalled;
        launcher->stalled = NULL;
        if (!(task || (task = take_next(launcher))) || !reserve_and_fetch(launcher, task))
            break;
        worklist_run(&launcher->worker->work);
        has_moved = true;
    } while (peek(&launcher->gpu->streams[LANE_IN].issued) - uploads < UPLOADS_PER_ISSUE);
    return has_moved;
}
