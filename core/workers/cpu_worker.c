/* A CPU worker: takes a ready task, brings its data to the host, runs it; and spins briefly before it sleeps. */
#include "core/data/reduction.h"
#include "core/graph/commute.h"
#include "core/graph/scope.h"
#include "core/memory/residency.h"
#include "core/models/models.h"
#include "core/workers/gang.h"
#include "core/workers/job.h"
#include "core/workers/policy.h"

#include <sched.h>
#include <stdlib.h>

#define SEARCH_SECONDS 200e-6
#define TINY_SECONDS 0.5e-6
#define LIGHT_SLEEP_SECONDS 2e-3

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

/* No worker blocks on a task: it comes back to this worker if it must, and otherwise to any CPU.
 * With nothing to await, it waits for room in the host's budget. */
static void park(heddle_worker *worker, struct task *task, position awaited)
{
    struct queue *shared =
        task_queue(task)->worker || task->has_partial ? NULL : workers_shared_queue(worker->workers, HOST_BIT, false);
    task_set_queue(task, shared ? shared : &worker->queue);
    atomic_fetch_add(&worker->workers->fetching_cpus, 1);
    if (!shared)
        atomic_fetch_add(&worker->queue.placed, 1);
    if (!stream_park(worker->workers->devices, &worker->work, task, awaited)) {
        task_move(task, STAGE_FETCHING);
        starved_add(worker->workers, task);
    }
}

void cpu_worker_resume(struct task *task)
{
    atomic_fetch_sub(&task_workers(task)->fetching_cpus, 1);
    workers_enqueue(task);
}

static void give_up_or_park(heddle_worker *worker, struct task *task, struct fetch fetch)
{
    if (fetch.status == HEDDLE_NO_MEMORY)
        poke(&task->note, failure_keep_note(&worker->workers->graph->failures));
    if (fetch.status && fetch.status != HEDDLE_BUSY)
        task_end(&worker->work, task, fetch.status, HEDDLE_HOST);
    else
        park(worker, task, fetch.awaited);
    worklist_run(&worker->work);
}

static bool begin(heddle_worker *worker, struct task *task)
{
    struct workers *workers = worker->workers;
    struct fetch fetch = {.status = HEDDLE_CANCELLED};
    if (!task_is_cancelled(task)) {
        if (!commute_take(task))
            return false;
        if (task->flags & TASK_REDUCES)
            reduction_claim(task, worker->index);
        if (starved_would_be_overtaken(&workers->starved, task))
            fetch.status = HEDDLE_BUSY;
        else if (provide_scratch(worker, task_scratch(task)))
            fetch = residency_claim_host(workers->memories, task, worker->index,
                                         starved_may_spill(&workers->starved, task));
        else
            fetch.status = fail_no_memory("its scratch");
    }
    if (task->was_starved && fetch.status != HEDDLE_BUSY) /* There may be room for the next too. */
        starved_resume(workers);
    task->was_starved = fetch.status == HEDDLE_BUSY;
    if (fetch.status || fetch.awaited) {
        give_up_or_park(worker, task, fetch);
        return false;
    }
    if (task->flags & (TASK_REDUCES | TASK_COMBINES))
        reduction_begin(task, worker->index);
    poke(&worker->room, 0);
    poke(&worker->tasks, peek(&worker->tasks) + 1);
    policy_started(task, worker);
    OBSERVE(worker->workers->graph->observer, started, task, worker);
    return true;
}

bool cpu_worker_begin(heddle_worker *worker, struct task *task)
{
    if (task->flags & TASK_WIDE && !worker->cores && !task_is_cancelled(task)) {
        gang_ask_for(worker->workers, task);
        return false;
    }
    bool has_begun = begin(worker, task);
    if (!has_begun && worker->cores)
        gang_dissolve(worker);
    return has_begun;
}

void cpu_worker_end(heddle_worker *worker, struct task *task, int code)
{
    struct worklist *work = &worker->work;
    OBSERVE(work->graph->observer, ended, worker);
    poke(&worker->room, 1);
    if (worker->cores)
        gang_dissolve(worker);
    if (task->is_parent) {
        policy_set_aside(task);
        scope_close(work, task->scope, code != 0, worker->returned != NULL);
    }
    if (worker->returned) {
        worker->returned(work, worker->returned_to, code);
        worker->returned = NULL;
    } else {
        task->code = code;
        task_end(work, task, code ? HEDDLE_TASK_FAILED : HEDDLE_OK, HEDDLE_HOST);
    }
    worker->wants_next = true;
    worklist_run(work);
    worker->wants_next = false;
}

/* Leaves the shared queues alone for a while, but not its own. */
static void stand_aside(heddle_worker *worker, int pauses)
{
    while (pauses-- > 0 && !queue_length(&worker->queue) && !peek(&worker->bell.is_notified))
        spin_pause(1);
}

void cpu_worker_observe(struct task *task, struct shape_model *model, double start, double seconds)
{
    if (task->is_parent) {
        task->scope->model = model;
        task->scope->began = start;
    } else {
        models_observe(model, 0, task_work(task), seconds);
    }
}

static void run(heddle_worker *worker, struct task *task)
{
    if (!cpu_worker_begin(worker, task))
        return;
    struct shape_model *model = task->model;
    if (worker->cores && model && worker->cores != task_kernel(task)->cores)
        model = task_find_model(task, kernel_model_for(task_kernel(task), worker->cores));
    bool is_timed = model && models_should_time(model, 0);
    bool is_rival = worker->has_senior && worker->successors_run == 0;
    double start = is_timed || is_rival ? graph_now(worker->work.graph) : 0;
    int code = job_run_on_cpu(task, worker);
    double seconds = is_timed || is_rival ? graph_now(worker->work.graph) - start : 0;
    if (is_timed && code == 0)
        cpu_worker_observe(task, model, start, seconds);
    cpu_worker_end(worker, task, code);

    /* Tasks that take less than moving the queue to another core are done soonest by one worker alone. */
    if (is_rival)
        worker->tiny_tasks = seconds < TINY_SECONDS ? worker->tiny_tasks + 1 : 0;
    if (is_rival && worker->tiny_tasks >= MOST_TINY && !worker->next) {
        worklist_finish(&worker->work);
        stand_aside(worker, PAUSES_ASIDE);
    }
}

static void give_back(heddle_worker *worker, struct task *task)
{
    worker->next = NULL;
    if (task)
        workers_requeue(task, task_queue(task));
}

struct task *cpu_worker_find(heddle_worker *worker)
{
    if (gang_is_wanted(worker->workers)) {
        cpu_worker_let_go(worker);
        worker->successors_run = 0;
        return gang_gather(worker);
    }
    struct task *task = worker->next;
    worker->next = NULL;
    worker->successors_run = task ? worker->successors_run + 1 : 0;
    if (task)
        return task;
    worker_run_callbacks(worker);
    if (!(task = worker_take(worker, true)) && policy_idle(worker))
        task = worker_take(worker, true);
    return task;
}

/* Whether cpu_worker_find() has something new to look at. It runs none of the program's code, so that the worker
 * never counts as searching while it is busy. */
static bool look(heddle_worker *worker, struct task **task)
{
    return (*task = worker_take(worker, true)) || queue_length(&worker->workers->callbacks) ||
           doorbell_take_notice(&worker->bell) ||
           (gang_is_wanted(worker->workers) && atomic_load(&worker->duty) == DUTY_IDLE);
}

/* Searchers look less often the more of them there are, so that together they leave the queues' cache lines in peace.
 */
static bool search(heddle_worker *worker, struct task **task)
{
    struct workers *workers = worker->workers;
    double deadline = 0;
    for (unsigned looks = 1; !look(worker, task); looks++) {
        if (looks == LOOKS_BEFORE_FLUSH)
            worklist_finish(&worker->work);
        if (looks % LOOKS_PER_YIELD == 0) {
            double now = clock_now();
            if (deadline > 0 && now > deadline)
                return false;
            deadline = deadline > 0 ? deadline : now + SEARCH_SECONDS;
            sched_yield();
        }
        stand_aside(worker, PAUSES_PER_SEARCHER * peek(&workers->searching_cpus));
    }
    return true;
}

static bool sleep_until_woken(heddle_worker *worker, struct task **task)
{
    struct workers *workers = worker->workers;
    atomic_store(&worker->bell.rest, ASLEEP);
    atomic_fetch_add(&workers->sleeping_cpus, 1);
    atomic_fetch_sub(&workers->searching_cpus, 1);
    bool has_work = look(worker, task);
    if (has_work)
        doorbell_ring(&worker->bell);
    while (atomic_load(&worker->bell.rest) == ASLEEP) {
        bool is_light = atomic_load(&workers->starved.has_any);
        futex_sleep(&worker->bell.rest, ASLEEP, is_light ? LIGHT_SLEEP_SECONDS : -1);
        if (is_light)
            starved_check(workers);
    }
    return has_work;
}

static void stay_aside(heddle_worker *worker)
{
    do
        futex_sleep(&worker->duty, DUTY_ASIDE, -1);
    while (!gang_leave_idle(worker));
}

/* NULL if it was something other than a task that ended the wait. */
static struct task *wait_for_work(heddle_worker *worker)
{
    struct task *task = NULL;
    atomic_store(&worker->duty, DUTY_IDLE);
    atomic_fetch_add(&worker->workers->searching_cpus, 1);
    while (!search(worker, &task) && !sleep_until_woken(worker, &task))
        continue;
    atomic_fetch_sub(&worker->workers->searching_cpus, 1);
    if (gang_leave_idle(worker))
        return task;
    give_back(worker, task);
    worklist_finish(&worker->work);
    workers_spread_backlog(worker->workers);
    stay_aside(worker);
    return NULL;
}

void cpu_worker_main(heddle_worker *worker)
{
    struct workers *workers = worker->workers;
    if (!gang_leave_idle(worker))
        stay_aside(worker);
    while (!atomic_load(&workers->is_stopping) && !atomic_load(&worker->is_reclaimed)) {
        struct task *task = cpu_worker_find(worker);
        if (!task && peek(&worker->duty) != DUTY_BUSY) {
            stay_aside(worker);
            continue;
        }
        if (!task)
            task = wait_for_work(worker);
        if (worker->successors_run == 0)
            workers_spread_backlog(workers);
        if (task)
            run(worker, task);
    }
    cpu_worker_let_go(worker);
}

/* ---- While its task waits ---- */

struct interruption cpu_worker_interrupt(heddle_worker *worker, struct task *task)
{
    const struct interruption kept = {worker->returned, worker->returned_to, worker->scratch, worker->scratch_size};
    OBSERVE(worker->work.graph->observer, ended, worker);
    if (worker->cores)
        gang_dissolve(worker);
    policy_set_aside(task);
    worker->returned = NULL;
    worker->scratch = NULL;
    worker->scratch_size = 0;
    poke(&worker->room, 1);
    return kept;
}

void cpu_worker_go_on(heddle_worker *worker, struct task *task, const struct interruption *interruption)
{
    give_back(worker, worker->next);
    if (worker->scratch)
        free(worker->scratch);
    worker->returned = interruption->returned;
    worker->returned_to = interruption->returned_to;
    worker->scratch = interruption->scratch;
    worker->scratch_size = interruption->scratch_size;
    poke(&worker->room, 0);
    OBSERVE(worker->work.graph->observer, resumed, task, worker);
}

bool cpu_worker_help(heddle_worker *worker, const struct scope *scope)
{
    struct task *task = worker->next;
    if (task && scope_is_above(scope, task)) {
        worker->next = NULL;
        worker->successors_run++;
    } else {
        give_back(worker, task);
        worker->successors_run = 0;
        task = worker_take_descendant(worker, scope);
    }
    if (task && worker->successors_run == 0)
        workers_spread_backlog(worker->workers);
    if (task)
        run(worker, task);
    return task;
}

void cpu_worker_let_go(heddle_worker *worker)
{
    give_back(worker, worker->next);
    worklist_finish(&worker->work);
}
