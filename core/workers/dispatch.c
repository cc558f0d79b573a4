/* Gets placed tasks into queues, and the best of them out to a worker. */
#include "core/gpu/gpu.h"
#include "core/memory/residency.h"

#include <stdlib.h>

/* After this many successors in a row a worker looks at the queues, so that a long chain starves nothing. */
enum { MOST_SUCCESSORS = 64 };

struct queue *workers_shared_queue(heddle_runtime *runtime, device_set devices, bool is_early)
{
    for (struct queue *made = NULL;;) {
        struct queue *first = atomic_load(&runtime->shared_queues);
        for (struct queue *queue = first; queue; queue = queue->next)
            if (queue->devices == devices && queue->is_early == is_early) {
                if (made)
                    free(made);
                return queue;
            }
        if (!made && !(made = aligned_alloc(CACHE_LINE, sizeof *made)))
            return NULL;
        *made = (struct queue){.devices = devices, .is_early = is_early, .next = first};
        if (atomic_compare_exchange_strong(&runtime->shared_queues, &first, made))
            return made;
    }
}

/* A CPU worker whose task has just ended runs one successor itself, where no priority speaks against it. */
static bool hand_over(struct task *task, struct queue *queue)
{
    struct agent *agent = current_agent;
    if (!agent || !agent->wants_next || agent->runtime != task_runtime(task) || peek(&agent->runtime->has_priorities) ||
        agent->worker->successors_run >= MOST_SUCCESSORS)
        return false;
    if (queue->worker ? queue->worker != agent->worker : !(queue->devices & HOST_BIT) || queue->is_early)
        return false;
    if (queue->worker)
        atomic_fetch_add(&queue->taken, 1);
    agent->next = task;
    agent->wants_next = false;
    return true;
}

static void ring(heddle_runtime *runtime, device_set devices)
{
    for (int gpu = 0; gpu < runtime->gpu_count; gpu++)
        if (devices & device_bit(gpu))
            worker_wake(runtime->gpus[gpu].worker);
    if (devices & HOST_BIT)
        workers_wake_cpus(runtime, 1);
}

void workers_enqueue(struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    struct queue *queue = task_queue(task);
    publish(&task->stage, STAGE_QUEUED);
    if (hand_over(task, queue) || !queue_push(task))
        return;
    if (queue->worker)
        worker_wake(queue->worker);
    else
        ring(runtime, queue->devices);
}

static void assign(struct task *task, struct queue *queue)
{
    task_set_queue(task, queue);
    if (queue->worker)
        atomic_fetch_add(&queue->placed, 1);
}

void workers_requeue(struct task *task, struct queue *queue)
{
    assign(task, queue);
    workers_enqueue(task);
}

void workers_send_errand(struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    task_set_queue(task, &runtime->errands);
    queue_push(task);
    ring(runtime, ~(device_set)0);
}

/* A CPU must not see a task before its predecessors have really ended; its inputs can start for the host meanwhile. */
static void send(struct task *task, struct queue *queue, bool is_for_cpus)
{
    assign(task, queue);
    if (is_for_cpus && task_runtime(task)->gpu_count > 0)
        residency_prefetch_host(task);
    if (!is_for_cpus || task_settle(task, STAGE_ARRIVING))
        workers_enqueue(task);
}

void workers_place(struct task *task, heddle_worker *worker)
{
    send(task, &worker->queue, !worker->gpu);
}

void workers_share(struct task *task, device_set devices)
{
    heddle_runtime *runtime = task_runtime(task);
    bool is_early = devices & HOST_BIT && devices != HOST_BIT && !task_is_ready(task);
    struct queue *queue = task->flags & TASK_PINNED ? NULL : workers_shared_queue(runtime, devices, is_early);
    if (queue)
        send(task, queue, devices == HOST_BIT);
    else if (devices & HOST_BIT)
        workers_place(task, &runtime->workers[task->pinned_cpu]);
    else
        workers_place(task, runtime->gpus[__builtin_ctzll(devices) - 1].worker);
}

/* CPUs that wait for copies take no more of what a GPU could run, or they would take it all. */
static bool serves_cpus(const heddle_runtime *runtime, const struct queue *queue)
{
    return queue->devices & HOST_BIT && (!(queue->devices & peek(&runtime->alive) & ~HOST_BIT) ||
                                         atomic_load(&runtime->fetching_cpus) < runtime->cpu_count);
}

/* A lost GPU's worker takes only what would otherwise be stranded, to have it placed anew. */
static bool serves(const heddle_worker *worker, const struct queue *queue)
{
    if (!worker->gpu)
        return serves_cpus(worker->runtime, queue);
    return queue->devices & device_bit(worker->gpu_index) &&
           (!gpu_is_lost(worker->gpu) || !(queue->devices & atomic_load(&worker->runtime->alive)));
}

static struct queue *best_queue(heddle_worker *worker, bool takes_shared)
{
    struct queue *best = queue_length(&worker->queue) ? &worker->queue : NULL;
    struct precedence first, rival;
    bool is_peeked = false;
    for (struct queue *queue = takes_shared ? atomic_load(&worker->runtime->shared_queues) : NULL; queue;
         queue = queue->next) {
        if (!serves(worker, queue) || !queue_length(queue))
            continue;
        if (best && !is_peeked && !(is_peeked = queue_peek(best, false, &first)))
            best = NULL;
        bool must_be_ready = queue->is_early && !worker->gpu;
        if (!best && !must_be_ready) { /* With no rival there is no need to look. */
            best = queue;
        } else if (queue_peek(queue, must_be_ready, &rival) && (!best || precedes(rival, first))) {
            best = queue;
            first = rival;
            is_peeked = true;
        }
    }
    return best;
}

struct task *worker_take(heddle_worker *worker, bool takes_shared)
{
    for (struct queue *queue; (queue = best_queue(worker, takes_shared));) {
        struct task *task = queue_pop(queue, queue->is_early && !worker->gpu);
        if (task && queue->worker)
            atomic_fetch_add(&queue->taken, 1);
        if (task) {
            worker->has_senior = !queue->worker && peek(&queue->last_taker) < worker->index;
            poke(&queue->last_taker, worker->index);
            return task;
        }
    }
    return NULL;
}

bool worker_has_queued(heddle_worker *worker)
{
    return queue_length(&worker->runtime->errands) || best_queue(worker, true);
}

bool worker_run_errands(heddle_worker *worker)
{
    struct queue *errands = &worker->runtime->errands;
    bool has_run = false;
    for (struct task *task; queue_length(errands) && (task = queue_pop(errands, false)); has_run = true) {
        if (queue_length(errands)) /* This one's callback may take long. */
            workers_wake_cpus(worker->runtime, 1);
        agent_add(&worker->agent, task);
        agent_run(&worker->agent);
    }
    return has_run;
}

void workers_spread_backlog(heddle_runtime *runtime)
{
    if (atomic_load(&runtime->sleeping_cpus) <= 0)
        return;
    size_t backlog = queue_length(&runtime->errands);
    struct precedence first;
    for (struct queue *queue = atomic_load(&runtime->shared_queues); queue; queue = queue->next)
        if (serves_cpus(runtime, queue) && queue_length(queue) && (!queue->is_early || queue_peek(queue, true, &first)))
            backlog += queue_length(queue);
    if (backlog > 0)
        workers_wake_cpus(runtime, backlog);
}
