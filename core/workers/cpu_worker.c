/* A CPU worker: takes a ready task, brings its data to the host, runs it; and spins briefly before it sleeps. */
#include "core/data/reduction.h"
#include "core/graph/commute.h"
#include "core/graph/hold.h"
#include "core/memory/residency.h"
#include "core/models/models.h"
#include "core/trace/trace.h"
#include "core/workers/job.h"
#include "core/workers/policy.h"

#include <sched.h>
#include <stdlib.h>

#define SEARCH_SECONDS 200e-6
#define TINY_SECONDS 0.5e-6

enum { LOOKS_BEFORE_FLUSH = 2, LOOKS_PER_YIELD = 8, PAUSES_PER_SEARCHER = 16, MOST_TINY = 4, PAUSES_ASIDE = 2048 };

static bool provide_scratch(heddle_worker *worker, size_t bytes)
{
    if (bytes <= worker->scratch_size)
        return true;
    free(worker->scratch);
    worker->scratch = aligned_alloc(POOL_ALIGNMENT, pool_add_size(0, bytes));
    worker->scratch_size = worker->scratch ? bytes : 0;
    return worker->scratch;
}

/* No worker blocks on a task: it comes back to this worker if it must, and otherwise to any CPU. */
static void park(heddle_worker *worker, struct task *task, stamp awaited)
{
    struct queue *shared =
        task_queue(task)->worker || task->has_partial ? NULL : workers_shared_queue(worker->runtime, HOST_BIT, false);
    task_set_queue(task, shared ? shared : &worker->queue);
    atomic_fetch_add(&worker->runtime->fetching_cpus, 1);
    if (!shared)
        atomic_fetch_add(&worker->queue.placed, 1);
    stream_park(&worker->agent, task, awaited);
}

void cpu_worker_resume(struct task *task)
{
    atomic_fetch_sub(&task_runtime(task)->fetching_cpus, 1);
    workers_enqueue(task);
}

bool cpu_worker_begin(heddle_worker *worker, struct task *task)
{
    struct fetch fetch = {.status = HEDDLE_CANCELLED};
    if (!task_is_doomed(task)) {
        if (!commute_take(task))
            return false;
        if (task->flags & TASK_REDUCES)
            reduction_claim(task, worker);
        fetch = provide_scratch(worker, task_scratch(task)) ? residency_claim_host(task, worker)
                                                            : (struct fetch){.status = HEDDLE_NO_MEMORY};
    }
    if (fetch.status)
        task_end(&worker->agent, task, fetch.status, HEDDLE_HOST);
    else if (fetch.awaited)
        park(worker, task, fetch.awaited);
    if (fetch.status || fetch.awaited) {
        agent_run(&worker->agent);
        return false;
    }
    if (task->flags & (TASK_REDUCES | TASK_COMBINES))
        reduction_begin(task, worker);
    poke(&worker->room, 0);
    poke(&worker->tasks, peek(&worker->tasks) + 1);
    policy_started(task, worker);
    if (worker->runtime->trace)
        trace_started(task, worker);
    return true;
}

void cpu_worker_end(heddle_worker *worker, struct task *task, int code)
{
    struct agent *agent = &worker->agent;
    if (worker->runtime->trace)
        trace_ended(worker);
    poke(&worker->room, 1);
    if (worker->hold) {
        hold_returned(agent, worker->hold, code);
        worker->hold = NULL;
    } else {
        task->code = code;
        task_end(agent, task, code ? HEDDLE_TASK_FAILED : HEDDLE_OK, HEDDLE_HOST);
    }
    agent->wants_next = true;
    agent_run(agent);
    agent->wants_next = false;
}

/* Leaves the shared queues alone for a while, but not its own. */
static void stand_aside(heddle_worker *worker, int pauses)
{
    while (pauses-- > 0 && !queue_length(&worker->queue) && !peek(&worker->is_nudged))
        spin_pause(1);
}

static void run(heddle_worker *worker, struct task *task)
{
    if (!cpu_worker_begin(worker, task))
        return;
    bool is_timed = task->model && models_should_time(task->model, 0);
    bool is_rival = worker->has_senior && worker->successors_run == 0;
    double start = is_timed || is_rival ? clock_now() : 0;
    int code = job_run_on_cpu(task, worker);
    double seconds = is_timed || is_rival ? clock_now() - start : 0;
    if (is_timed && code == 0)
        models_observe(task->model, 0, task_work(task), seconds);
    cpu_worker_end(worker, task, code);

    /* Tasks that take less than moving the queue to another core are done soonest by one worker alone. */
    if (is_rival)
        worker->tiny_tasks = seconds < TINY_SECONDS ? worker->tiny_tasks + 1 : 0;
    if (is_rival && worker->tiny_tasks >= MOST_TINY && !worker->agent.next) {
        agent_finish(&worker->agent);
        stand_aside(worker, PAUSES_ASIDE);
    }
}

struct task *cpu_worker_find(heddle_worker *worker)
{
    struct task *task = worker->agent.next;
    worker->agent.next = NULL;
    worker->successors_run = task ? worker->successors_run + 1 : 0;
    if (task)
        return task;
    worker_run_errands(worker);
    if (!(task = worker_take(worker, true)) && policy_idle(worker))
        task = worker_take(worker, true);
    return task;
}

/* Whether cpu_worker_find() has something new to look at. It runs none of the program's code, so that the worker
 * never counts as searching while it is busy. */
static bool look(heddle_worker *worker, struct task **task)
{
    return (*task = worker_take(worker, true)) || queue_length(&worker->runtime->errands) ||
           (atomic_load(&worker->is_nudged) && atomic_exchange(&worker->is_nudged, false));
}

/* Searchers look less often the more of them there are, so that together they leave the queues' cache lines in peace.
 */
static bool search(heddle_worker *worker, struct task **task)
{
    heddle_runtime *runtime = worker->runtime;
    double deadline = 0;
    for (unsigned looks = 1; !look(worker, task); looks++) {
        if (looks == LOOKS_BEFORE_FLUSH)
            agent_finish(&worker->agent);
        if (looks % LOOKS_PER_YIELD == 0) {
            double now = clock_now();
            if (deadline > 0 && now > deadline)
                return false;
            deadline = deadline > 0 ? deadline : now + SEARCH_SECONDS;
            sched_yield();
        }
        stand_aside(worker, PAUSES_PER_SEARCHER * peek(&runtime->searching_cpus));
    }
    return true;
}

static bool sleep_until_woken(heddle_worker *worker, struct task **task)
{
    heddle_runtime *runtime = worker->runtime;
    atomic_store(&worker->rest, ASLEEP);
    atomic_fetch_add(&runtime->sleeping_cpus, 1);
    atomic_fetch_sub(&runtime->searching_cpus, 1);
    bool has_work = look(worker, task);
    if (has_work)
        worker_wake(worker);
    while (atomic_load(&worker->rest) == ASLEEP)
        futex_sleep(&worker->rest, ASLEEP, -1);
    return has_work;
}

/* NULL if it was something other than a task that ended the wait. */
static struct task *wait_for_work(heddle_worker *worker)
{
    struct task *task = NULL;
    atomic_fetch_add(&worker->runtime->searching_cpus, 1);
    while (!search(worker, &task) && !sleep_until_woken(worker, &task))
        continue;
    atomic_fetch_sub(&worker->runtime->searching_cpus, 1);
    return task;
}

void cpu_worker_main(heddle_worker *worker)
{
    heddle_runtime *runtime = worker->runtime;
    while (!atomic_load(&runtime->is_stopping)) {
        struct task *task = cpu_worker_find(worker);
        if (!task)
            task = wait_for_work(worker);
        if (worker->successors_run == 0)
            workers_spread_backlog(runtime);
        if (task)
            run(worker, task);
    }
}
