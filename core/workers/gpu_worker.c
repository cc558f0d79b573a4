/* A GPU's worker: takes tasks ahead of time, reserves and fetches for them, issues them, and retires what has ended. */
#include "core/data/reduction.h"
#include "core/gpu/timing.h"
#include "core/graph/commute.h"
#include "core/memory/reserve.h"
#include "core/memory/residency.h"
#include "core/models/models.h"
#include "core/trace/trace.h"
#include "core/workers/job.h"
#include "core/workers/policy.h"

#include <sched.h>

/* Issued work is deep enough to hide the host, and shallow enough that priorities and balance still count. */
#define WINDOW_SECONDS 500e-6
#define UNKNOWN_SECONDS 50e-6 /* What a task is taken to cost before it has been timed. */
#define LEAST_SECONDS 2e-6
#define LONG_SECONDS 30e-6 /* Beside which a pair of events costs little. */
#define STALL_RETRY_SECONDS 50e-6
#define SPIN_SECONDS 200e-6
#define BUSY_SPIN_SECONDS 5e-3
#define NAP_SECONDS 50e-6

enum {
    LEAST_ISSUED = 4,   /* However long they are, this many tasks may be issued, */
    LEAST_RESERVED = 4, /* and this many more fetched for; */
    LEAST_SHARED = 2,   /* but only this many taken from other workers. */
    MOST_RESERVED = 64,
    LAUNCHES_PER_MARK = 32,
    LAUNCHES_PER_POLL = 64
};

static double issued_seconds(const struct gpu *gpu)
{
    double seconds = 0;
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        seconds += gpu->issued_seconds[lane];
    return seconds;
}

static bool window_has_room(const struct gpu *gpu)
{
    return gpu->issued_count < LEAST_ISSUED || (gpu->issued_count < FLIGHTS && issued_seconds(gpu) < WINDOW_SECONDS);
}

/* How many more tasks it could take: up to `least`, or as many as keep it within the window. */
static int room_for(const struct gpu *gpu, int least, double window)
{
    int count = gpu->reserved_count + gpu->issued_count;
    double seconds = gpu->reserved_seconds + issued_seconds(gpu);
    if (gpu->stalled || gpu->reserved_count >= MOST_RESERVED)
        return 0;
    int by_time = seconds >= window ? 0 : count == 0 ? 1 : 1 + (int)((window - seconds) / (seconds / count));
    return least - count > by_time ? least - count : by_time;
}

/* ---- Retiring ---- */

static heddle_status judge_flight(struct gpu *gpu, const struct flight *flight)
{
    if (stamp_has_failed(gpu->runtime, flight->task->awaited))
        return HEDDLE_DEVICE_LOST;
    for (device_set risks = flight->risks >> 1; risks; risks &= risks - 1) {
        struct gpu *source = &gpu->runtime->gpus[__builtin_ctzll(risks)];
        if (gpu_is_lost(source) || !gpu_did(source, source->driver->health(source->device)))
            return HEDDLE_DEVICE_LOST;
    }
    flight->task->code = flight->code ? flight->code : *flight->verdict;
    return flight->task->code ? HEDDLE_TASK_FAILED : HEDDLE_OK;
}

static void retire_flights(struct gpu *gpu, int lane)
{
    struct stream *stream = &gpu->streams[lane];
    while (gpu->retired[lane] < peek(&stream->issued) && gpu->retired[lane] < peek(&stream->ended)) {
        const struct flight *flight = &gpu->flights[lane][++gpu->retired[lane] % FLIGHTS];
        struct task *task = flight->task;
        gpu->issued_count--;
        gpu->issued_seconds[lane] =
            gpu->retired[lane] < peek(&stream->issued) ? gpu->issued_seconds[lane] - task->cost : 0;
        if (task_scratch(task)) {
            lock_take(&gpu->runtime->residency);
            reserve_free_scratch(task, gpu);
            lock_give(&gpu->runtime->residency);
        }
        task_end(&gpu->worker->agent, task, judge_flight(gpu, flight), gpu->index);
        agent_run(&gpu->worker->agent);
    }
}

static bool retire_finished(struct gpu *gpu)
{
    struct agent *agent = &gpu->worker->agent;
    uint64_t reached[LANES] = {0};
    bool has_news = false;
    gpu->issued_since_poll = 0;
    if (gpu->is_abandoned)
        return false;
    for (int lane = 0; lane < LANES; lane++)
        if (stream_is_busy(&gpu->streams[lane])) {
            reached[lane] = stream_poll(&gpu->streams[lane]);
            has_news |= reached[lane] > peek(&gpu->streams[lane].ended);
        }
    if (gpu_is_lost(gpu)) {
        gpu_abandon(gpu, agent);
    } else if (has_news) {
        timings_collect(gpu, reached);
        for (int lane = 0; lane < LANES; lane++)
            if (reached[lane] > peek(&gpu->streams[lane].ended))
                stream_advance(&gpu->streams[lane], reached[lane], agent);
    } else {
        return false;
    }
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        retire_flights(gpu, lane);
    agent_run(agent);
    workers_spread_backlog(gpu->runtime);
    gpu->stalled_until = 0;
    return true;
}

/* ---- Reserving ---- */

/* The task cannot run here after all. It is placed anew if it can be, and otherwise fails with `status`. */
static void turn_away(struct gpu *gpu, struct task *task, heddle_status status)
{
    struct agent *agent = &gpu->worker->agent;
    poke(&task->fits, peek(&task->fits) & ~device_bit(gpu->index));
    if (task->kernel->operation != OP_TASK || !task_fits(task)) {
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
    struct list_node *previous = gpu->reserved.last;
    while (previous && precedes(task_precedence(task), task_precedence(task_of(previous))))
        previous = previous->previous;
    list_insert_after(&gpu->reserved, previous, &task->node);
    gpu->reserved_count++;
    gpu->reserved_seconds += task->cost;
}

static void remove_reserved(struct gpu *gpu, struct task *task)
{
    list_remove(&gpu->reserved, &task->node);
    gpu->reserved_seconds = --gpu->reserved_count > 0 ? gpu->reserved_seconds - task->cost : 0;
}

/* Returns false if the task has stalled. */
static bool reserve_and_fetch(struct gpu *gpu, struct task *task)
{
    if (gpu_is_lost(gpu)) {
        turn_away(gpu, task, HEDDLE_DEVICE_LOST);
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
        turn_away(gpu, task, gpu_is_lost(gpu) ? HEDDLE_DEVICE_LOST : HEDDLE_NO_MEMORY);
    } else if (reservation == RESERVED) {
        double seconds = task->kernel->operation == OP_TASK ? task_predict(task, gpu->worker) : 0;
        task->cost = (float)(seconds < 0 ? UNKNOWN_SECONDS : seconds < LEAST_SECONDS ? LEAST_SECONDS : seconds);
        add_reserved(gpu, task);
    } else {
        gpu->stalled = task;
        gpu->stalled_until = runtime_now(gpu->runtime) + STALL_RETRY_SECONDS;
    }
    return reservation != RESERVE_LATER;
}

static bool reserve_next(struct gpu *gpu, bool asks_policy)
{
    heddle_worker *worker = gpu->worker;
    struct task *task = gpu->stalled;
    if (task && gpu->stalled_until > 0 && runtime_now(gpu->runtime) < gpu->stalled_until)
        return false;
    gpu->stalled = NULL;
    if (!task && room_for(gpu, LEAST_ISSUED + LEAST_RESERVED, 2 * WINDOW_SECONDS) > 0) {
        bool takes_shared = room_for(gpu, LEAST_SHARED, WINDOW_SECONDS) > 0;
        task = worker_take(worker, takes_shared);
        if (!task && asks_policy && takes_shared && !gpu_is_lost(gpu) && policy_idle(worker))
            task = worker_take(worker, true);
    }
    bool has_moved = task && reserve_and_fetch(gpu, task);
    agent_run(&worker->agent);
    return has_moved;
}

/* ---- Issuing ---- */

/* Behind its predecessor if that is the last on its stream, which needs no event; otherwise where it waits least. */
static struct stream *choose_stream(struct gpu *gpu, const struct task *task)
{
    stamp after = peek(&task->after);
    if (after && stamp_gpu(after) == gpu->index &&
        stamp_number(after) == peek(&stamp_stream(gpu->runtime, after)->issued))
        return stamp_stream(gpu->runtime, after);
    int best = 0;
    for (int lane = 1; lane < COMPUTE_STREAMS; lane++)
        best = gpu->issued_seconds[lane] < gpu->issued_seconds[best] ? lane : best;
    return &gpu->streams[best];
}

static int run_flight(void *argument)
{
    struct flight *flight = argument;
    return job_run(flight->task, flight->stream->gpu->worker, flight);
}

static void launch(struct gpu *gpu, struct task *task, struct stream *stream, device_set risks)
{
    heddle_runtime *runtime = gpu->runtime;
    task->awaited = stream_stamp(stream, peek(&stream->issued) + 1);
    struct flight *flight = gpu_flight(gpu, task->awaited);
    flight->task = task;
    flight->risks = risks;
    flight->code = *flight->verdict = 0;
    if (runtime->chosen_policy->flags & HEDDLE_POLICY_USES_MODELS) {
        double now = runtime_now(runtime);
        gpu->busy_until = (gpu->issued_count > 0 && gpu->busy_until > now ? gpu->busy_until : now) + task->cost;
        poke(&flight->ends_at, gpu->busy_until);
    }
    gpu->issued_count++;
    gpu->issued_since_poll++;
    gpu->issued_seconds[stamp_lane(task->awaited)] += task->cost;
    poke(&gpu->worker->tasks, peek(&gpu->worker->tasks) + 1);
    policy_started(task, gpu->worker);
    if (runtime->trace)
        trace_started(task, gpu->worker);

    bool is_long = task->cost > LONG_SECONDS;
    bool is_timed = task->model && (models_should_time(task->model, gpu->index + 1) || is_long);
    struct timing *timing = is_timed || runtime->trace ? timing_begin(stream) : NULL;
    if (!gpu_is_lost(gpu))
        gpu_did(gpu, gpu->driver->launch(gpu->device, stream->handle, run_flight, flight, &flight->code));
    if (timing) {
        timing->task = task;
        timing_end(stream, timing);
    }
    uint64_t number = stream_tick(stream);

    bool has_failed = gpu_is_lost(gpu) || (!gpu->driver->is_virtual && flight->code);
    bool is_fork = !has_failed && task_issued(&gpu->worker->agent, task, task->awaited) > 1;
    if (is_fork || is_long || number - peek(&stream->marked) >= LAUNCHES_PER_MARK)
        stream_mark(stream);
}

/* Returns false if the task must wait for `awaited` after all. */
static bool issue(struct gpu *gpu, struct task *task)
{
    struct agent *agent = &gpu->worker->agent;
    struct stream *stream = choose_stream(gpu, task);
    bool is_hint = task->kernel->operation != OP_TASK, is_wanted = !gpu_is_lost(gpu) && !task_is_doomed(task);
    device_set risks = 0;

    lock_take(&gpu->runtime->residency);
    struct fetch fetch = is_wanted ? residency_fetch(task, gpu) : (struct fetch){0};
    is_wanted &= !fetch.status;
    if (is_wanted && (fetch.awaited || (!is_hint && (fetch.awaited = residency_await(task, stream))))) {
        lock_give(&gpu->runtime->residency);
        task->awaited = fetch.awaited;
        return false;
    }
    bool runs = is_wanted && !is_hint && !gpu_is_lost(gpu) && task_begin(task);
    if (runs)
        risks = residency_commit(task, stream);
    else
        reserve_free_scratch(task, gpu);
    reserve_unpin(task, gpu);
    lock_give(&gpu->runtime->residency);

    remove_reserved(gpu, task);
    gpu->stalled_until = 0;
    if (runs && task->flags & (TASK_REDUCES | TASK_COMBINES))
        reduction_begin(task, gpu->worker);
    if (runs) {
        launch(gpu, task, stream, risks);
    } else if (gpu_is_lost(gpu)) {
        turn_away(gpu, task, HEDDLE_DEVICE_LOST);
    } else {
        if (is_hint)
            task_issued(agent, task, 0);
        task_end(agent, task, fetch.status, gpu->index);
    }
    agent_run(agent);
    return true;
}

static bool issue_next(struct gpu *gpu)
{
    if (!window_has_room(gpu))
        return false;
    LIST_EACH (struct task, task, &gpu->reserved, node)
        if ((stamp_has_ended(gpu->runtime, task->awaited) || gpu_is_lost(gpu)) && issue(gpu, task))
            return true;
    return false;
}

/* ---- The loop ---- */

bool gpu_worker_step(heddle_worker *worker)
{
    struct gpu *gpu = worker->gpu;
    bool is_nudged = atomic_load(&worker->is_nudged) && atomic_exchange(&worker->is_nudged, false);
    gpu->has_news |= is_nudged;

    bool is_busy = worker_run_errands(worker);
    is_busy |= reserve_next(gpu, gpu->has_news);
    is_busy |= issue_next(gpu);
    if (!is_busy)
        for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
            stream_mark(&gpu->streams[lane]);
    if (!is_busy || gpu->issued_since_poll >= LAUNCHES_PER_POLL || gpu->issued_count <= LEAST_ISSUED)
        is_busy |= retire_finished(gpu);

    gpu->has_news = is_busy;
    poke(&worker->room, gpu_is_lost(gpu) ? 0 : room_for(gpu, LEAST_SHARED, WINDOW_SECONDS));
    if (!is_busy)
        agent_finish(&worker->agent);
    return is_busy;
}

/* Takes no step while it counts as resting, since a step may run the program's code. */
static void rest(heddle_worker *worker)
{
    struct gpu *gpu = worker->gpu;
    enum rest how = gpu_has_work_outstanding(gpu) ? NAPPING : ASLEEP;
    atomic_store(&worker->rest, how);
    bool is_called = atomic_load(&worker->is_nudged) || atomic_load(&worker->runtime->is_stopping);
    if (!is_called && (how == NAPPING || !worker_has_queued(worker)))
        futex_sleep(&worker->rest, how, how == NAPPING ? NAP_SECONDS : -1);
    atomic_store(&worker->rest, AWAKE);
}

void gpu_worker_main(heddle_worker *worker)
{
    struct gpu *gpu = worker->gpu;
    heddle_runtime *runtime = worker->runtime;
    bool has_own_core = runtime_worker_count(runtime) < runtime->host.cores && !gpu->driver->is_virtual;
    gpu_did(gpu, gpu->driver->adopt_thread(gpu->device));
    for (double idle_since = 0; !atomic_load(&runtime->is_stopping);) {
        if (gpu_worker_step(worker)) {
            idle_since = 0;
            continue;
        }
        double now = clock_now();
        idle_since = idle_since > 0 ? idle_since : now;
        if (now - idle_since > (has_own_core && gpu_has_work_outstanding(gpu) ? BUSY_SPIN_SECONDS : SPIN_SECONDS))
            rest(worker);
        else if (has_own_core && now - idle_since < SPIN_SECONDS)
            spin_pause(4);
        else
            sched_yield();
    }
    gpu->driver->drain(gpu->device);
    job_states_destroy(gpu);
}
