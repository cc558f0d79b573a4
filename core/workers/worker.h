/* Workers: their threads, how tasks get to them, and how they sleep and wake. */
#ifndef CORE_WORKERS_WORKER_H
#define CORE_WORKERS_WORKER_H

#include "core/graph/agent.h"

enum rest { AWAKE, NAPPING, ASLEEP }; /* A GPU's worker naps between looks at work that is still on the device. */

struct heddle_worker {
    /* Fixed. */
    heddle_runtime *runtime;
    int index, gpu_index;
    struct gpu *gpu; /* NULL on a CPU. */
    char name[16];
    struct seat seat;
    pthread_t thread;
    bool has_thread;

    _Atomic(heddle_data *) call_token; /* Each call to it writes this, which keeps them in order. */

    struct queue queue;

    /* Any thread. A waker stores its work or its nudge, then loads `rest`; a sleeper does the reverse. */
    alignas(CACHE_LINE) atomic_uint rest;
    atomic_bool is_nudged;

    /* Written by the worker alone. */
    alignas(CACHE_LINE) atomic_int room; /* How many more tasks it could start now. */
    atomic_uint_least64_t tasks;
    struct agent agent;
    unsigned successors_run; /* In a row, without a look at the queues. */
    bool has_senior;         /* A worker with a lower index took the task before its last one. */
    unsigned tiny_tasks;     /* In a row, of those that it took behind such a worker. */
    struct ticket *hold;     /* Of the task that it is running, if that has deferred its end. */
    void *scratch;
    size_t scratch_size;
};

static inline device_set devices_of_kind(heddle_device device)
{
    return device == HEDDLE_CPU ? HOST_BIT : device == HEDDLE_GPU ? ~HOST_BIT : ~(device_set)0;
}

/* ---- Threads ---- */

heddle_status workers_create(heddle_runtime *runtime, const heddle_config *config);
void workers_stop(heddle_runtime *runtime);
void workers_destroy(heddle_runtime *runtime);

/* Has the worker look around, for something other than a queued task. */
void worker_nudge(heddle_worker *worker);
bool worker_wake(heddle_worker *worker);

/* Wakes CPU workers until `wanted` are searching, or two more are. */
void workers_wake_cpus(heddle_runtime *runtime, size_t wanted);

/* Whether every worker sleeps with nothing left to do; and a number that changes whenever any task advances. */
bool workers_are_idle(const heddle_runtime *runtime);
uint64_t workers_progress(const heddle_runtime *runtime);

/* ---- Queues. A task that is given to one of these calls is no longer the caller's. ---- */

void workers_place(struct task *task, heddle_worker *worker);
void workers_share(struct task *task, device_set devices);

/* To the queue that it was placed in; or to `queue`, for a task that a worker has had already. */
void workers_enqueue(struct task *task);
void workers_requeue(struct task *task, struct queue *queue);
void workers_send_errand(struct task *task);

/* The queue that the workers of these devices share; NULL without memory. */
struct queue *workers_shared_queue(heddle_runtime *runtime, device_set devices, bool is_early);

/* The best task in the worker's own queue and, if it `takes_shared`, in those that it shares. */
struct task *worker_take(heddle_worker *worker, bool takes_shared);
bool worker_has_queued(heddle_worker *worker);
bool worker_run_errands(heddle_worker *worker);

/* Wakes CPU workers for shared tasks that they could take. */
void workers_spread_backlog(heddle_runtime *runtime);

/* ---- The two kinds of loop, and their steps ---- */

void cpu_worker_main(heddle_worker *worker);
struct task *cpu_worker_find(heddle_worker *worker);

/* True if the task is to run now, and then to be ended. */
bool cpu_worker_begin(heddle_worker *worker, struct task *task);
void cpu_worker_end(heddle_worker *worker, struct task *task, int code);

/* The copies that a task was parked for have ended. */
void cpu_worker_resume(struct task *task);

void gpu_worker_main(heddle_worker *worker);

/* Returns whether anything happened. */
bool gpu_worker_step(heddle_worker *worker);

#endif
