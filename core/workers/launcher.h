/* A launcher is the worker that feeds one GPU: it reserves memory for tasks, issues them, and retires them. All of this
 * is for that worker only, unless it says otherwise. */
#ifndef CORE_WORKERS_LAUNCHER_H
#define CORE_WORKERS_LAUNCHER_H

#include "core/workers/backlog.h"
#include "core/workers/runs.h"

/* Issued work is deep enough to hide the host, and shallow enough that priorities and balance still count. */
#define WINDOW_SECONDS 500e-6
#define SETUP_SECONDS 130e-3 /* For the first handles of cuBLAS and cuSOLVER, on an H200. */
#define LONG_SECONDS 30e-6   /* Beside which a launch or a pair of events costs little. */

enum {
    LEAST_ISSUED = 4,   /* However long they are, this many launches may be on the device, */
    LEAST_RESERVED = 4, /* and this many more tasks fetched for; */
    LEAST_SHARED = 2,   /* but only this many taken from other workers. */
    MOST_LAUNCHES = 256,
    FLIGHTS = 1024,
    MOST_BATCHED = 512
};

/* What the device says of a task after the fact. */
struct verdict {
    int code, call; /* The call is the one of several that gave the code, from 1. */
    int length_count;
    int resized[HEDDLE_MAX_LENGTHS]; /* Accesses. */
    uint64_t lengths[HEDDLE_MAX_LENGTHS];
};

/* A task on a compute stream. Each stream has a ring of them, by the task's number there. */
struct flight {
    struct task *task;
    struct launcher *launcher;
    struct stream *stream;
    device_set risks; /* GPUs that some input was still on its way from. */
    struct verdict *verdict;
    /* A launch is of one task or a batch, in a row on the stream. Its first flight has the rest. */
    struct flight *first;
    int count;
    int run_length; /* In the first flight of a run, whose members are launches of one task each. Otherwise 0. */
    bool is_timed, is_deferred, is_doubt;
    int code;               /* What the function returned. */
    int late_code;          /* The same on a device that calls it later. */
    bool lacks_memory;      /* To note what it writes, so it fails. */
    void **pointers;        /* A batch's, by argument and then by task. */
    _Atomic double ends_at; /* Predicted. Any thread may read it. */
};

/* A batch's start at its first flight's place. The one that wraps around the ring runs on into the extra. */
typedef void *batch_pointers[COMPUTE_STREAMS][(FLIGHTS + MOST_BATCHED) * HEDDLE_MAX_BATCH_ARGS];

/* What it needs of its GPU's pinned memory. */
struct launcher_pinned {
    struct verdict verdicts[COMPUTE_STREAMS][FLIGHTS];
    batch_pointers pointers;
};

struct launcher {
    /* Fixed. */
    heddle_worker *worker;
    struct gpu *gpu;
    struct memory *memory;
    struct launcher_pinned *pinned;

    /* Any thread: how many wait for tasks to be issued, so that the window must not wait for the device. */
    atomic_int urgent;
    atomic_int prefetch;   /* How many tasks the policy wants reserved, or 0. */
    atomic_bool has_state; /* Some kernel's `cuda_state` has been made, and so the libraries are loaded. */

    bool is_abandoned, has_news;
    struct task *stalled; /* Waits for memory. */
    double stalled_until;
    struct list reserved;       /* Have their memory, and wait for copies or for room in the window; best first. */
    struct task *last_reserved; /* Where the next is likely to belong; may be NULL. */
    int reserved_count, batchable_count, blocking_count, issued_count, launch_count, issued_since_poll;
    double reserved_seconds, issued_seconds[COMPUTE_STREAMS], busy_until;
    uint64_t retired[COMPUTE_STREAMS];
    void *device_pointers; /* The device's batch_pointers, once it has needed them. */
    bool has_backlog;      /* When it last looked. */
    double polled_at;
    struct flight flights[COMPUTE_STREAMS][FLIGHTS];

    /* Whoever feeds the stream. The branches count as the first. */
    struct stream_state *states[COMPUTE_STREAMS];
    pthread_mutex_t creating;                      /* A state. */
    alignas(CACHE_LINE) atomic_bool has_lone_call; /* A function is being called that may not be beside another such. */
    struct helpers helpers;
    struct runs runs;
    struct backlog backlogs[COMPUTE_STREAMS];
};

/* NULL without memory. Destroying takes NULL too, once the GPU has drained. */
struct launcher *launcher_create(heddle_worker *worker, struct gpu *gpu);
void launcher_destroy(struct launcher *launcher);

void launcher_main(struct launcher *launcher);

/* One turn of that loop, and two of its parts. Each returns whether anything happened. */
bool launcher_step(struct launcher *launcher);
bool launcher_reserve_queued(struct launcher *launcher);
bool launcher_issue_reserved(struct launcher *launcher);

static inline struct flight *launcher_flight(struct launcher *launcher, position at)
{
    return &launcher->flights[position_lane(at)][position_number(at) % FLIGHTS];
}

static inline struct flight *flight_member(const struct flight *first, int index)
{
    return launcher_flight(first->launcher, first->task->awaited + ((position)index << STREAM_BITS));
}

static inline struct deferred *flight_deferred(const struct flight *flight)
{
    position at = flight->task->awaited;
    return &flight->launcher->backlogs[position_lane(at)].calls[position_number(at) % BACKLOG];
}

/* Any thread. */
static inline bool backlog_is_waiting(const struct launcher *launcher, int lane)
{
    return atomic_load(&launcher->backlogs[lane].closed) > atomic_load(&launcher->gpu->streams[lane].issued);
}

/* The tasks that are sent together. */
static inline int launch_size(const struct flight *first)
{
    return first->run_length ? first->run_length : first->count;
}

/* A batch's tasks share its time by their `work`, and a run's by their predicted times. The sum is 0 unless all have
 * some, and then they share evenly. */
double launch_weight(const struct flight *first);
double launch_share(const struct flight *first, int member, double weight);

static inline bool launcher_has_work_outstanding(const struct launcher *launcher)
{
    return launcher->stalled || launcher->reserved_count > 0 || launcher->issued_count > 0 ||
           gpu_is_busy(launcher->gpu);
}

/* A task's time includes its call's, and helpers slow each other's calls. */
static inline double launcher_long_seconds(const struct launcher *launcher)
{
    return LONG_SECONDS * (1 + (launcher->has_backlog ? peek(&launcher->helpers.working) : 0));
}

/* What is being gathered does not count yet. Short tasks count less while helpers send them: their times are mostly
 * their calls', and the helpers need many at hand. */
static inline double launcher_issued_seconds(const struct launcher *launcher)
{
    double seconds = -launcher->runs.open_seconds;
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        seconds += launcher->issued_seconds[lane];
    double long_seconds = launcher_long_seconds(launcher);
    return long_seconds > LONG_SECONDS && seconds < launcher->launch_count * long_seconds
               ? seconds * LONG_SECONDS / long_seconds
               : seconds;
}

static inline bool launcher_window_has_room(const struct launcher *launcher)
{
    int count = launcher->launch_count - launcher->runs.open_count;
    return launcher->issued_count < FLIGHTS &&
           (count < LEAST_ISSUED || peek(&launcher->urgent) ||
            (count < MOST_LAUNCHES && launcher_issued_seconds(launcher) < WINDOW_SECONDS));
}

/* Any thread, as are the next three. */
static inline bool task_may_be_deferred(const struct task *task)
{
    return task_work_kind(task) == &function_kind && task->access_count <= MOST_DEFERRED_ARGS &&
           !(task->flags & TASK_SETS_LENGTHS);
}

/* Whether its function may be called beside others. One that has no state for each stream may well use a handle or a
 * workspace that is shared. */
static inline bool task_may_share_time(const struct task *task)
{
    return task_kernel(task)->desc.cuda_state && !(task->flags & (TASK_REDUCES | TASK_COMBINES));
}

static inline bool task_is_batchable(const struct task *task, const struct launcher *launcher)
{
    const heddle_kernel_desc *desc = &task_kernel(task)->desc;
    return (launcher->gpu->driver->takes_cpu_functions ? desc->cpu_batch : desc->cuda_batch) &&
           task->access_count <= HEDDLE_MAX_BATCH_ARGS &&
           !(task->flags & (TASK_REDUCES | TASK_COMBINES | TASK_SETS_LENGTHS));
}

/* A device that calls CPU functions makes no state. */
static inline double launcher_setup_seconds(const struct launcher *launcher, const struct task *task)
{
    return task_kernel(task)->desc.cuda_state && !launcher->gpu->driver->call && !peek(&launcher->has_state)
               ? SETUP_SECONDS
               : 0;
}

/* How a task's function is called: see backlog.h and runs.h. */
enum way { AT_ONCE, DEFERRED, GATHERED };

struct hazards;

/* The steps of an issue, under the residency lock. The first is for a task that may be deferred. The last returns false
 * if the task has to wait on the host, for its `awaited` if that is not 0. */
enum way launcher_choose_way(struct launcher *launcher, const struct task *task, const struct hazards *hazards);
struct stream *launcher_choose_stream(struct launcher *launcher, const struct task *task, const struct hazards *hazards,
                                      enum way way);
bool launcher_order(struct launcher *launcher, struct task *task, struct hazards *hazards, struct stream *stream,
                    enum way way);

/* Has the device get a batch's pointers before its launch. */
void batch_upload_pointers(struct flight *first);

/* How many more tasks it would take that another worker could run. */
int launcher_room(const struct launcher *launcher);

void launcher_remove_reserved(struct launcher *launcher, struct task *task);

/* The task cannot run here after all. It is placed anew if it can be, and otherwise fails with `status`. */
void launcher_turn_away(struct launcher *launcher, struct task *task, heddle_status status);

#endif
