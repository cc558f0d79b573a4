/* Keeps producers from running ahead of their consumers: a task that would take the host past its budget waits for as
 * long as other tasks may yet free some memory. */
#include "core/data/reduction.h"
#include "core/graph/engine.h"
#include "core/workers/worker.h"

#include <limits.h>

/* From the nearer end, since most are the newest or the oldest. */
static void insert_in_order(struct list *tasks, struct task *task)
{
    struct task *first = task_of(tasks->first), *last = task_of(tasks->last);
    bool is_early = first && 2 * task->id < first->id + last->id;
    struct list_node *node = is_early ? tasks->first : tasks->last;
    while (node && (task_of(node)->id < task->id) == is_early)
        node = is_early ? node->next : node->previous;
    list_insert_after(tasks, is_early && node ? node->previous : node, &task->node);
}

static bool allocates(const struct task *task)
{
    EACH_ACCESS (access, task)
        if (access->mode != HEDDLE_REDUCE && !peek(&access->data->buffer->base) && access->data->bytes > 0)
            return true;
    return false;
}

bool starved_would_be_overtaken(const struct starved *starved, const struct task *task)
{
    uint64_t oldest = peek(&starved->oldest);
    if (!oldest || task->id <= oldest || peek(&starved->spills) > 0)
        return false;
    EACH_ACCESS (access, task) /* It may be what frees some. */
        if (access->mode != HEDDLE_REDUCE && access->data->buffer->is_temporary && access->mode & HEDDLE_READ)
            return false;
    return allocates(task);
}

bool starved_may_spill(struct starved *starved, const struct task *task)
{
    return peek(&starved->spills) > 0 && (!allocates(task) || atomic_fetch_sub(&starved->spills, 1) > 0);
}

void starved_add(struct workers *workers, struct task *task)
{
    struct starved *starved = &workers->starved;
    lock_take(&starved->lock);
    struct task *first = task_of(starved->tasks.first);
    insert_in_order(&starved->tasks, task);
    if (!peek(&starved->oldest) || task->id < peek(&starved->oldest))
        poke(&starved->oldest, task->id);
    if (!first)
        poke(&starved->since, graph_now(workers->graph));
    atomic_store(&starved->has_any, true);
    lock_give(&starved->lock);
    if (!first) /* So that one worker sleeps lightly. */
        workers_wake_cpus(workers, 1);
}

void starved_resume(struct workers *workers)
{
    struct starved *starved = &workers->starved;
    if (!atomic_load(&starved->oldest))
        return;
    lock_take(&starved->lock);
    struct task *task = task_of(starved->tasks.first);
    atomic_store(&starved->oldest, task ? task->id : 0);
    if (task)
        list_remove(&starved->tasks, &task->node);
    atomic_store(&starved->has_any, starved->tasks.first != NULL);
    lock_give(&starved->lock);
    if (task)
        cpu_worker_resume(task);
}

void starved_feed(void *workers)
{
    struct workers *ours = workers;
    if (peek(&ours->starved.granted)) {
        poke(&ours->starved.spills, 0);
        poke(&ours->starved.granted, 0);
    }
    if (peek(&ours->starved.has_any))
        poke(&ours->starved.since, graph_now(ours->graph));
    starved_resume(ours);
}

/* A task that runs for long may be waiting for one of them. A few on the disk may be all that the consumers need, so
 * each worker gets one, and each further stall doubles that. */
void starved_check(struct workers *workers)
{
    if (!workers_are_idle(workers) && graph_now(workers->graph) - peek(&workers->starved.since) < 10 * STALL_SECONDS)
        return;
    if (peek(&workers->starved.spills) <= 0) {
        int before = peek(&workers->starved.granted);
        int count = before == 0 ? workers->cpu_count : before < INT_MAX / 2 ? 2 * before : before;
        poke(&workers->starved.granted, count);
        poke(&workers->starved.spills, count);
    }
    starved_resume(workers);
}
