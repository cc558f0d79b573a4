/* The workers layer: how tasks get to workers, and how those run them, sleep and wake.
 *
 *   kernel.h  what a task runs      queue.h   where it waits       launcher.h  a GPU's worker
 *   job.h     what its function sees      policy.h  who decides where      gang.h  tasks on several cores
 *   backlog.h  calls that are sent later, by helpers      runs.h  graphs with no recording */
#ifndef CORE_WORKERS_WORKER_H
#define CORE_WORKERS_WORKER_H

#include "core/graph/lineage.h"
#include "core/memory/memory.h"
#include "core/workers/kernel.h"
#include "core/workers/queue.h"

#include <heddle/sched.h>

struct heddle_worker {
    /* Fixed. */
    struct workers *workers;
    int index, gpu_index;
    struct launcher *launcher; /* NULL on a CPU. */
    char name[16];
    struct cpu_place place;   /* That it is bound to. */
    struct cpu_place nominal; /* Which it stands for, even if it is not bound. */

    struct queue queue;

    alignas(CACHE_LINE) struct doorbell bell;
    atomic_uint duty;         /* See gang.h. */
    heddle_worker *leader;    /* Whose task has its core, under the gangs' lock. */
    atomic_bool is_reclaimed; /* A thread that lent it to wait wants it back. */

    /* Written by the worker alone. */
    alignas(CACHE_LINE) atomic_int room; /* How many more tasks it could start now. */
    atomic_uint_least64_t tasks;
    struct worklist work;
    bool wants_next;   /* Its task has just ended, */
    struct task *next; /* and this is the successor that it runs itself. */
    int cores;         /* That its task has, if that is wide; or 0. */
    unsigned takes;
    uint8_t last_local;      /* The shard whose queue it last took from. */
    unsigned successors_run; /* In a row, without a look at the queues. */
    bool has_senior;         /* A worker with a lower index took the task before its last one. */
    unsigned tiny_tasks;     /* In a row, of those that it took behind such a worker. */
    /* If set by the function that it is running, this is called with its code, and the task is not ended. */
    void (*returned)(struct worklist *work, struct future *future, int code);
    struct future *returned_to;
    void *scratch;
    size_t scratch_size;
};

/* CPU tasks that wait for room in the host's budget, oldest first. */
struct starved {
    struct lock lock;
    struct list tasks;
    atomic_bool has_any;
    atomic_int spills, granted;   /* How many tasks may yet go to the disk, and how many could at the last stall. */
    atomic_uint_least64_t oldest; /* Its id, or that of the one that is trying again; 0 if there is none. */
    _Atomic double since;         /* The last time that there was none, or that memory was freed. */
};

/* Wide tasks that wait for their cores, oldest first. */
struct gangs {
    struct lock lock;
    struct list tasks;
    atomic_bool has_any;
};

struct workers {
    /* Fixed once started, or changed so rarely that every core keeps it cached. */
    struct graph *graph;
    struct devices *devices;
    struct memories *memories;
    int cpu_count, gpu_count;
    heddle_worker *all; /* CPUs first. */
    void (*wake)(heddle_worker *worker);
    void (*recall)(heddle_worker *worker); /* One that stands aside. */
    bool are_bound;
    bool is_calibrating;
    heddle_graphs graphs;
    int launch_helpers; /* As in the config. */
    atomic_int doubts;  /* See backlog.h. */
    const heddle_policy *chosen_policy;
    void *policy_state;
    _Atomic(const heddle_policy *) policy; /* NULL once it has been replaced. */
    _Atomic(struct queue *) shared_queues;
    atomic_int local_count; /* Past the last of `locals` that has been used. */
    struct gangs gangs;
    atomic_bool has_priorities; /* Some task has had a priority, or a rank above 0. */
    atomic_bool times_tasks, policy_keeps_tasks, is_stopping;

    alignas(CACHE_LINE) atomic_int sleeping_cpus;
    alignas(CACHE_LINE) atomic_int searching_cpus;
    atomic_int fetching_cpus;
    struct queue callbacks; /* Tasks whose next step calls back. */
    struct starved starved;

    alignas(CACHE_LINE) struct lock policy_lock;
    struct lineage lineage;  /* The graph's, if the policy wants it. */
    _Atomic double timer_at; /* The policy's; infinite if it is not set. */
    atomic_uint timer_news;  /* Changes when that comes nearer, and at the stop. */

    /* By shard: children, and what threads submit beside each other. Only CPUs can run these. */
    struct queue locals[SHARDS];
};

static inline int workers_count(const struct workers *workers)
{
    return workers->cpu_count + workers->gpu_count;
}

static inline heddle_worker *workers_of_gpu(const struct workers *workers, int gpu)
{
    return &workers->all[workers->cpu_count + gpu];
}

/* The memories of the living workers that can run it. */
static inline device_set task_fits(const struct task *task)
{
    return peek(&task->fits) & peek(&task_workers(task)->devices->alive);
}

static inline heddle_worker *task_preferred(const struct task *task)
{
    return task->flags & TASK_PREFERS ? &task_workers(task)->all[task_extras(task)->preferred - 1] : NULL;
}

/* Whether it could start one more task now, counting what is placed on it. */
static inline bool worker_has_room(const heddle_worker *worker)
{
    unsigned taken = peek(&worker->queue.taken);
    return peek(&worker->room) > (int)(peek(&worker->queue.placed) - taken);
}

/* With its `graph`, `devices`, `memories` and `wake` filled in. It starts no thread. */
heddle_status workers_create(struct workers *workers, int cpus, bool are_bound);

/* Has each leave its loop. */
void workers_dismiss(struct workers *workers);
void workers_destroy(struct workers *workers);

/* Wakes CPU workers until `wanted` are searching, or two more are. */
void workers_wake_cpus(struct workers *workers, size_t wanted);

/* Whether every worker sleeps with nothing left to do; and a number that changes whenever any task advances. */
bool workers_are_idle(const struct workers *workers);
uint64_t workers_progress(const struct workers *workers);

/* ---- Queues. A task that is given to one of these calls is no longer the caller's. ---- */

void workers_place(struct task *task, heddle_worker *worker);
void workers_share(struct task *task, device_set devices);

/* In place of order_release(), for a local child that has no links. */
void workers_push_child(struct task *task);

/* To the queue that it was placed in; or to `queue`, for a task that a worker has had already. */
void workers_enqueue(struct task *task);
void workers_requeue(struct task *task, struct queue *queue);
void workers_send_callback(struct task *task);

/* The queue that the workers of these devices share; NULL without memory. */
struct queue *workers_shared_queue(struct workers *workers, device_set devices, bool is_early);

/* The best task in the worker's own queue and, if it `takes_shared`, in those that it shares. */
struct task *worker_take(heddle_worker *worker, bool takes_shared);
struct task *worker_take_descendant(heddle_worker *worker, const struct scope *scope);
bool worker_has_queued(heddle_worker *worker);
bool worker_run_callbacks(heddle_worker *worker);

/* Wakes CPU workers for shared tasks that they could take. */
void workers_spread_backlog(struct workers *workers);

/* ---- A CPU worker's loop, and its steps ---- */

/* It returns at the stop, and when the worker is reclaimed. */
void cpu_worker_main(heddle_worker *worker);
struct task *cpu_worker_find(heddle_worker *worker);

/* True if the task is to run now, and then to be ended. */
bool cpu_worker_begin(heddle_worker *worker, struct task *task);
void cpu_worker_observe(struct task *task, struct shape_model *model, double start, double seconds);
void cpu_worker_end(heddle_worker *worker, struct task *task, int code);

/* What a task that waits keeps of its worker, which runs others meanwhile. */
struct interruption {
    void (*returned)(struct worklist *work, struct future *future, int code);
    struct future *returned_to;
    void *scratch;
    size_t scratch_size;
};

struct interruption cpu_worker_interrupt(heddle_worker *worker, struct task *task);
void cpu_worker_go_on(heddle_worker *worker, struct task *task, const struct interruption *interruption);

/* In between: runs one of the scope's descendants, if it finds any; and readies the worker for another thread. */
bool cpu_worker_help(heddle_worker *worker, const struct scope *scope);
void cpu_worker_let_go(heddle_worker *worker);

/* What a task was parked for is there. */
void cpu_worker_resume(struct task *task);

/* ---- Tasks that find no room in the host's budget ---- */

/* The task is parked, and waits for memory to be freed. */
void starved_add(struct workers *workers, struct task *task);

/* Whether it may go past the budget, which uses up one such grant if it needs memory. */
bool starved_may_spill(struct starved *starved, const struct task *task);

/* Whether the task only produces, and would take memory that an older one waits for. */
bool starved_would_be_overtaken(const struct starved *starved, const struct task *task);

/* Lets the oldest try again. `workers` is a struct workers in the second, for when memory has been freed. */
void starved_resume(struct workers *workers);
void starved_feed(void *workers);

/* By a worker that rests meanwhile: if waiting is in vain, lets them go to the disk. */
void starved_check(struct workers *workers);

#endif
