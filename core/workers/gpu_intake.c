/* A GPU's worker takes tasks ahead of time, reserves their memory, and starts their copies. */
#include "core/data/reduction.h"
#include "core/graph/commute.h"
#include "core/memory/reserve.h"
#include "core/memory/residency.h"
#include "core/workers/gpu_window.h"
#include "core/workers/policy.h"

#define UNKNOWN_SECONDS 50e-6 /* What a task is taken to cost before it has been timed. */
#define LEAST_SECONDS 2e-6
#define LEAST_BATCHED_SECONDS 0.2e-6
#define GATHER_SECONDS 9e-3
#define STALL_RETRY_SECONDS 50e-6

enum { MOST_RESERVED = 64, MOST_GATHERED = 2 * MOST_BATCHED, UPLOADS_PER_ISSUE = 64 };

/* How many more tasks it could take: up to `least`, or as many as keep it within the window. */
static int room_for(const struct gpu *gpu, int least, double window)
{
    int count = gpu->reserved_count + gpu->launch_count;
    double seconds = gpu->reserved_seconds + gpu_issued_seconds(gpu);
    if (gpu->stalled || gpu->reserved_count >= MOST_RESERVED)
        return 0;
    if (peek(&gpu->handing_out))
        return MOST_RESERVED - gpu->reserved_count;
    int by_time = seconds >= window ? 0 : count == 0 ? 1 : 1 + (int)((window - seconds) / (seconds / count));
    return least - count > by_time ? least - count : by_time;
}

int gpu_room(const struct gpu *gpu)
{
    if (gpu->call_count > 0)
        return 0;
    if (gpu->batchable_count > 0 && !gpu->stalled && gpu->reserved_seconds < WINDOW_SECONDS)
        return MOST_GATHERED - gpu->reserved_count;
    return room_for(gpu, LEAST_SHARED, WINDOW_SECONDS);
}

void gpu_turn_away(struct gpu *gpu, struct task *task, heddle_status status)
{
    struct agent *agent = &gpu->worker->agent;
    poke(&task->fits, peek(&task->fits) & ~device_bit(gpu->index));
    if (task->kernel->operation != OP_TASK || !(task_fits(task) || task->flags & TASK_GRAPH)) {
        task_end(agent, task, status, gpu->index);
        return;
    }
    commute_give(task);
    task->has_partial = false;
    publish(&task->stage, STAGE_SETTLING);
    agent_add(agent, task);
}

static void add_reserved(struct gpu *gpu, struct task *task)
{
    struct precedence precedence = task_precedence(task);
    struct list_node *previous = gpu->last_reserved ? &gpu->last_reserved->node : gpu->reserved.first;
    while (previous && previous->next && precedes(task_precedence(task_of(previous->next)), precedence))
        previous = previous->next;
    while (previous && precedes(precedence, task_precedence(task_of(previous))))
        previous = previous->previous;
    list_insert_after(&gpu->reserved, previous, &task->node);
    gpu->last_reserved = task;
    gpu->batchable_count += task_is_batchable(task, gpu);
    gpu->call_count += !!(task->flags & TASK_CALL); /* Until it is dismissed, or its flight retires. */
    gpu->reserved_count++;
    gpu->reserved_seconds += task->cost;
}

void gpu_remove_reserved(struct gpu *gpu, struct task *task)
{
    list_remove(&gpu->reserved, &task->node);
    gpu->last_reserved = NULL;
    gpu->batchable_count -= task_is_batchable(task, gpu);
    gpu->reserved_seconds = --gpu->reserved_count > 0 ? gpu->reserved_seconds - task->cost : 0;
}

/* Returns false if the task has stalled. */
static bool reserve_and_fetch(struct gpu *gpu, struct task *task)
{
    if (gpu_is_lost(gpu)) {
        gpu_turn_away(gpu, task, HEDDLE_DEVICE_LOST);
        return true;
    }
    if (task_is_doomed(task)) {
        task_end(&gpu->worker->agent, task, HEDDLE_OK, gpu->index);
        return true;
    }
    if (!commute_take(task))
        return true;
    if (task->flags & TASK_REDUCES)
        reduction_claim(task, gpu->worker);
    publish(&task->stage, STAGE_FETCHING);

    lock_take(&gpu->runtime->residency);
    enum reservation reservation = reserve(task, gpu);
    task->awaited = reservation == RESERVED ? residency_fetch(task, gpu).awaited : 0;
    lock_give(&gpu->runtime->residency);

    if (reservation == RESERVE_NEVER) {
        gpu_turn_away(gpu, task, gpu_is_lost(gpu) ? HEDDLE_DEVICE_LOST : HEDDLE_NO_MEMORY);
    } else if (reservation == RESERVED) {
        double seconds = task->kernel->operation == OP_TASK ? task_predict(task, gpu->worker) : 0;
        double least = task_is_batchable(task, gpu) ? LEAST_BATCHED_SECONDS : LEAST_SECONDS;
        task->cost = (float)(seconds < 0 ? UNKNOWN_SECONDS : seconds < least ? least : seconds);
        add_reserved(gpu, task);
    } else {
        gpu->stalled = task;
        gpu->stalled_until = runtime_now(gpu->runtime) + STALL_RETRY_SECONDS;
    }
    return reservation != RESERVE_LATER;
}

static struct task *take_next(struct gpu *gpu)
{
    bool may_ask_policy = gpu->has_news && gpu->runtime->chosen_policy->idle;
    if (!may_ask_policy && !worker_has_queued(gpu->worker))
        return NULL;
    /* To find company for a batchable task it looks further ahead, and leaves the window to limit what it issues. */
    bool gathers =
        gpu->batchable_count > 0 && gpu->reserved_count < MOST_GATHERED && gpu->reserved_seconds < GATHER_SECONDS;
    if (!gathers && room_for(gpu, LEAST_ISSUED + LEAST_RESERVED, 2 * WINDOW_SECONDS) <= 0)
        return NULL;
    bool takes_shared = gpu_room(gpu) > 0;
    struct task *task = worker_take(gpu->worker, takes_shared);
    if (!task && may_ask_policy && takes_shared && !gpu_is_lost(gpu) && policy_idle(gpu->worker))
        task = worker_take(gpu->worker, true);
    return task;
}

bool gpu_reserve_queued(struct gpu *gpu)
{
    if (gpu->stalled && gpu->stalled_until > 0 && runtime_now(gpu->runtime) < gpu->stalled_until)
        return false;
    bool has_moved = false;
    uint64_t uploads =
        peek(&gpu->streams[LANE_IN].issued); /* Enqueuing many takes long enough for the device to idle. */
    do {
        struct task *task = gpu->stalled;
        gpu->stalled = NULL;
        if (!(task || (task = take_next(gpu))) || !reserve_and_fetch(gpu, task))
            break;
        agent_run(&gpu->worker->agent);
        has_moved = true;
    } while (peek(&gpu->streams[LANE_IN].issued) - uploads < UPLOADS_PER_ISSUE);
    return has_moved;
}
