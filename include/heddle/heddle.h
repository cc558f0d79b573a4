/* Heddle runs task graphs on a node's CPUs and GPUs.
 *
 * Submit tasks in sequential order and say what each reads and writes. Whatever the scheduler and the devices, the
 * result is that of running them one by one in that order.
 *
 * Names say what a call does: `_create` and `_destroy` make and free a handle; `_release` ends a claim on something;
 * `_read` takes a snapshot, and `_free` frees one that is not a struct of the caller's; `_for` takes a timeout in
 * seconds. A `_sized` function is what the inline one beside it calls, with the sizes of its structs, so that they can
 * grow.
 *
 * In every descriptor, zero means the default. Unless its comment says otherwise, any thread may make a call, also from
 * inside a task or a callback. Only a task on a CPU worker can wait, and not for all tasks; elsewhere that is
 * HEDDLE_INVALID. So is a wait that depends on the caller's own acquire or on its own end, and so are a NULL or stale
 * handle and any use of a runtime in a forked child. */
#ifndef HEDDLE_HEDDLE_H
#define HEDDLE_HEDDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#include <initializer_list>
extern "C" {
#endif

#define HEDDLE_API __attribute__((visibility("default")))

#define HEDDLE_VERSION "1.1.0"

#define HEDDLE_MAX_ARGS 1024    /**< Arguments of one task. */
#define HEDDLE_MAX_PARAMS 65536 /**< Bytes of parameters of one task. */
#define HEDDLE_MAX_BATCH_ARGS 8 /**< Arguments of a task that can be batched. */
#define HEDDLE_MAX_LENGTHS 4    /**< Lengths that one task sets. */
#define HEDDLE_MAX_GPUS 62      /**< GPUs in one runtime. */
#define HEDDLE_MAX_CPUS 4096    /**< CPU workers in one runtime. */

#define HEDDLE_NONE (-1)      /**< As a count in heddle_config: none, where 0 would mean the default. */
#define HEDDLE_HOST (-1)      /**< As a GPU's index: the host. */
#define HEDDLE_FOREVER (-1.0) /**< As a timeout: none. */

typedef struct heddle_runtime heddle_runtime;
typedef struct heddle_worker heddle_worker; /**< A CPU core's thread or a GPU's. Lives until heddle_stop(). */
typedef struct heddle_kernel heddle_kernel; /**< What a task runs. Lives until heddle_stop(). */
typedef struct heddle_data heddle_data;     /**< A buffer, or a rectangle of one. */
typedef struct heddle_task heddle_task;     /**< A handle on a submitted task. */
typedef struct heddle_group heddle_group;   /**< Tasks that are waited for, cancelled and reported on together. */
typedef struct heddle_hold heddle_hold;     /**< The token of an asynchronous acquire, or of a deferred task. */
typedef struct heddle_job heddle_job;       /**< What a kernel function sees of its task, until it returns. */

/* ---- Errors ---- */

typedef enum heddle_status {
    HEDDLE_OK,
    HEDDLE_INVALID,     /**< Misuse, a bad setting or a bad file. Nothing was changed. */
    HEDDLE_NO_MEMORY,   /**< The host or a GPU ran out of memory. */
    HEDDLE_NO_WORKER,   /**< No worker can ever run the task. */
    HEDDLE_TASK_FAILED, /**< A kernel function failed; or the task that should have written the data did not. */
    HEDDLE_CANCELLED,   /**< The task was cancelled, by the program or by the failure of what it depends on. */
    HEDDLE_DEVICE_LOST, /**< A GPU faulted, and took the task or the only copy of the data with it. */
    HEDDLE_TIMEOUT,     /**< The time ran out. Nothing was changed. */
    HEDDLE_BUSY,        /**< Too late, or not now. */
    HEDDLE_LIMIT,       /**< A stated limit would be passed. */
    HEDDLE_BAD_POLICY,  /**< The scheduling policy broke its contract; `eager` took over and no task was lost. */
    HEDDLE_SYSTEM       /**< The operating system or a driver refused. */
} heddle_status;

/** The enumerator's name, such as "HEDDLE_OK". */
HEDDLE_API const char *heddle_status_name(heddle_status status);

/** The message of the calling thread's last failed call. It stays until the thread's next failed call. */
HEDDLE_API const char *heddle_error(void);

/** The code of the kernel function whose failure that message tells of, or the one given to heddle_fail(); or 0. */
HEDDLE_API int heddle_error_code(void);

/** Sets the calling thread's message as printf() would, and returns @p code. A kernel function that ends with
 *  `return heddle_fail(code, ...)` has the message in the report of its task's failure. */
HEDDLE_API int heddle_fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

/** Told the final status of a task or an asynchronous call: exactly once, on one of Heddle's threads, where
 *  heddle_error() has the message. It holds up that worker and the task's successors, so keep it short. */
typedef void (*heddle_callback)(heddle_status status, void *argument);

/* ---- The runtime ---- */

typedef enum heddle_eviction {
    HEDDLE_EVICT_NEEDED_LAST = 1, /**< The copy whose next submitted use is furthest away. The default. */
    HEDDLE_EVICT_LRU              /**< The copy that has gone unused for longest. */
} heddle_eviction;

typedef enum heddle_models {
    HEDDLE_MODELS_LEARN = 1, /**< Read the stored models, keep learning, and store what was learnt. The default. */
    HEDDLE_MODELS_FROZEN,    /**< Read them and change nothing, for repeatable runs. */
    HEDDLE_MODELS_PRIVATE,   /**< Learn within this run; read and write no file. */
    HEDDLE_MODELS_CALIBRATE  /**< As LEARN, but send tasks to each device whose estimate is not yet stable. */
} heddle_models;

typedef enum heddle_binding {
    HEDDLE_BIND_CORES =
        1,           /**< Each worker, and what its tasks start, stays on a core of its own while there are enough. */
    HEDDLE_BIND_NONE /**< The system places the workers, among the cores that Heddle may use. The default. */
} heddle_binding;

/** When `is_capturable` tasks go into CUDA graphs with no recording. */
typedef enum heddle_graphs {
    HEDDLE_GRAPHS_AUTO = 1, /**< When they are short, and come in quick succession. The default. */
    HEDDLE_GRAPHS_NEVER,
    HEDDLE_GRAPHS_ALWAYS /**< Whatever they take, and whatever making the graphs costs: for tests. */
} heddle_graphs;

/** Where the memory for data comes from: GPUs' pools, and temporaries on the host. Any thread may call the functions,
 *  whatever its current device. They must not call Heddle. */
typedef struct heddle_allocator {
    /** Returns memory of GPU number @p gpu or of HEDDLE_HOST, aligned to 256 and free of earlier work; or NULL. */
    void *(*allocate)(int gpu, size_t bytes, void *context);
    void (*free)(int gpu, void *memory, size_t bytes, void *context); /**< No work uses the memory any more. */
    void *context;
    void *reserved[3];
} heddle_allocator;

/** A field left zero takes the environment variable named beside it, and then the default. */
typedef struct heddle_config {
    int cpus;            /**< HEDDLE_CPUS: CPU workers, or HEDDLE_NONE. Default: one per usable core. */
    int gpus;            /**< HEDDLE_GPUS: use at most this many cards, or HEDDLE_NONE. Default: all. */
    int split;           /**< HEDDLE_SPLIT: logical GPUs per card, to test multi-GPU code on one. Default: 1. */
    const char *machine; /**< HEDDLE_MACHINE: a machine file, whose virtual GPUs replace the real ones. */
    const char *sched;   /**< HEDDLE_SCHED: a policy's name, or the path of a plugin. */
    const struct heddle_policy *policy; /**< The program's own policy (heddle/sched.h), in place of `sched`. */
    /** HEDDLE_GPU_BUDGET: most bytes to take on each GPU. Default: 90% of what is free; all of a virtual GPU. */
    size_t gpu_budget;
    const size_t *gpu_budgets; /**< Budgets of the first `gpu_budget_count` GPUs; a 0 leaves `gpu_budget` in force. */
    size_t gpu_budget_count;
    heddle_eviction eviction;   /**< HEDDLE_EVICTION: `needed-last` or `lru`. */
    size_t pending_window;      /**< Past this many pending tasks, submit waits for room. Default: 65,536. */
    size_t pending_cap;         /**< Where it cannot wait, it goes on up to this many. Default: 8,388,608. */
    const char *home;           /**< HEDDLE_HOME: where models are stored. Default: `heddle` in the XDG cache. */
    const char *tag;            /**< HEDDLE_TAG: keeps this machine's models apart from others' in a shared home. */
    heddle_models models;       /**< HEDDLE_MODELS: `learn`, `frozen`, `private` or `calibrate`. */
    const char *trace;          /**< HEDDLE_TRACE: the file that heddle_stop() writes a trace to. */
    int trace_ring;             /**< HEDDLE_TRACE_RING: forget all but the latest N or more calls. Default: all. */
    const char *gpu_list;       /**< HEDDLE_GPU_LIST: the cards to use, by CUDA's numbers and in order, as in "2,0". */
    const char *cores;          /**< HEDDLE_CORES: the processors to use, by the system's numbers, as in "0-7,16". */
    heddle_binding binding;     /**< HEDDLE_BINDING: `cores` or `none`. */
    heddle_allocator allocator; /**< Default: the drivers' own. */
    /** HEDDLE_LEASE: wait for a lease (heddle/lease.h), use its GPUs alone, and keep it until heddle_stop(). */
    const struct heddle_lease_desc *lease;
    /** Gets each warning once, in place of stderr: on any thread, and at exit if the runtime was never stopped. It must
     *  not call Heddle. */
    void (*log)(const char *warning, void *context);
    void *log_context;
    int quiet; /**< HEDDLE_QUIET: if 1, warnings go only to heddle_warning(). */
    int unused_;
    /** HEDDLE_HOST_BUDGET: most bytes of temporaries in the host's memory. Default: half of what the process may use.
     */
    size_t host_budget;
    const char *spill;    /**< HEDDLE_SPILL: the folder for temporaries past that. Default: `TMPDIR`, or /var/tmp. */
    heddle_graphs graphs; /**< HEDDLE_GRAPHS: `auto`, `never` or `always`. */
    /** HEDDLE_LAUNCH_HELPERS: threads that launch kernels for each GPU's worker, at most 4; or HEDDLE_NONE. Default: as
     *  many as help, while launching is the limit and cores are idle. */
    int launch_helpers;
    /** Asked every few milliseconds by a call that waits for room, on its thread. Once it says true it must go on doing
     *  so until that call has returned HEDDLE_CANCELLED, with nothing submitted. It must not wait for tasks. */
    bool (*is_interrupted)(void);
} heddle_config;

HEDDLE_API heddle_status heddle_start_sized(const heddle_config *config, size_t size, heddle_runtime **runtime);

/** Starts the workers. @p config may be NULL. A GPU that cannot be used is left out, with a warning.
 *  The workers get the calling thread's signal mask. */
static inline heddle_status heddle_start(const heddle_config *config, heddle_runtime **runtime)
{
    return heddle_start_sized(config, sizeof *config, runtime);
}

/** Waits for all tasks, brings all data home, and frees the runtime. Its handles go stale, so releasing one afterwards
 *  is harmless. No other thread may use the runtime meanwhile, but to release a deferred task's hold.
 *  On HEDDLE_INVALID, as when tasks wait for an acquire that was never released, it is still running. Any other error
 *  is a recording that was left open or a failure that heddle_wait_all() had not yet reported, and the runtime is gone
 *  all the same. */
HEDDLE_API heddle_status heddle_stop(heddle_runtime *runtime);

/** Waits until no task is pending and no acquire's callback is due, for at most @p seconds. Reports the first failure
 *  since the last report, once, or HEDDLE_CANCELLED if tasks were only cancelled. The runtime stays usable.
 *  It brings no data home: acquire what you want to read. HEDDLE_INVALID on a thread that is recording a graph. */
HEDDLE_API heddle_status heddle_wait_all_for(heddle_runtime *runtime, double seconds);

/** heddle_wait_all_for() with no timeout. */
static inline heddle_status heddle_wait_all(heddle_runtime *runtime)
{
    return heddle_wait_all_for(runtime, HEDDLE_FOREVER);
}

/** Cancels every task submitted so far that has not started, or has deferred its end. Does not wait.
 *  A deferred task's hold must still be released, even after heddle_stop(). Until then its arguments' memory stays
 *  good, and later tasks that change its input or overwrite its output wait. */
HEDDLE_API heddle_status heddle_cancel_all(heddle_runtime *runtime);

/** Seconds since the start. In a simulation they are virtual. */
HEDDLE_API double heddle_now(const heddle_runtime *runtime);

/** Since the start. While tasks run, each figure is right for some moment of the call. */
typedef struct heddle_counters {
    uint64_t submitted; /**< With the tasks that Heddle adds for unregistrations, reductions and hints. */
    uint64_t pending;
    uint64_t failed;
    uint64_t cancelled;
    uint64_t refused; /**< Submits that said HEDDLE_BUSY. */
    uint64_t buffers; /**< Registered or temporary, now. */
} heddle_counters;

HEDDLE_API heddle_status heddle_counters_read_sized(heddle_runtime *runtime, heddle_counters *counters, size_t size);

/** Stops no worker. heddle_worker_describe() and heddle_link_describe() have each worker's and each link's counters. */
static inline heddle_status heddle_counters_read(heddle_runtime *runtime, heddle_counters *counters)
{
    return heddle_counters_read_sized(runtime, counters, sizeof *counters);
}

/** Writes the trace so far to @p path while the tasks go on. The run must be traced. */
HEDDLE_API heddle_status heddle_trace_save(heddle_runtime *runtime, const char *path);

/** Gives the memory of GPU number @p gpu back, but for what pending tasks use. Values that it alone has go home first,
 *  which it waits for. The pool grows again when tasks need it. */
HEDDLE_API heddle_status heddle_trim(heddle_runtime *runtime, int gpu);

/** Writes what each pending task and acquire is waiting for, oldest first, for a person to read. */
HEDDLE_API heddle_status heddle_dump(heddle_runtime *runtime, FILE *stream);

/** What went wrong without failing a call, such as a GPU left out; NULL past the last. Lives until heddle_stop().
 *  Each also goes to stderr, or to the configuration's `log`. */
HEDDLE_API const char *heddle_warning(heddle_runtime *runtime, size_t index);

/** For a library that is built on Heddle: adds @p warning to those, unless it has come before. */
HEDDLE_API void heddle_warn(heddle_runtime *runtime, const char *warning);

/** Whether the calling thread is in a kernel function or a callback, of any runtime. */
HEDDLE_API bool heddle_in_task(void);

/** The help for the environment variables, a line each; NULL past the last. */
HEDDLE_API const char *heddle_setting_help(size_t index);

/* ---- Workers, memories and links ---- */

typedef enum heddle_device { HEDDLE_ANY, HEDDLE_CPU, HEDDLE_GPU } heddle_device;

typedef struct heddle_worker_info {
    heddle_device device;
    int index;          /**< For heddle_worker_at(): CPU workers come first. */
    int gpu;            /**< The GPU's index, or HEDDLE_HOST. */
    int card;           /**< The card's number, as cudaSetDevice() takes it; or -1. */
    const char *name;   /**< "cpu 3", "gpu 0". */
    const char *model;  /**< The processor's or the card's product name. */
    const char *uuid;   /**< The card's; empty on a CPU. */
    int core;           /**< The operating system's number of the processor it is bound to, or -1. */
    int numa_node;      /**< Or -1. */
    int sm;             /**< Ten times the SM version; 0 on a CPU. */
    double speed;       /**< Nominal, relative to one CPU core. */
    size_t memory;      /**< Bytes of its memory. CPU workers share the host's. */
    size_t budget;      /**< Most bytes that Heddle takes of it; 0 on a CPU. */
    size_t memory_used; /**< Bytes that Heddle has taken from the GPU's driver now. */
    bool is_virtual;
    bool is_lost;
    uint64_t tasks;     /**< Tasks that it has started. */
    uint64_t evictions; /**< Copies dropped from the GPU to make room. */
    /** Of its tasks: those that went in a CUDA graph with no recording; those of them whose function was not called
     *  again for it; and those that a helper thread launched. */
    uint64_t graph_tasks, replayed_tasks, helped_tasks;
} heddle_worker_info;

/** One direction between two memories. */
typedef struct heddle_link_info {
    double latency;   /**< Seconds. */
    double bandwidth; /**< Bytes per second. */
    bool is_measured; /**< If not, the two figures are nominal. */
    uint64_t copies;  /**< Started so far. */
    uint64_t bytes;
} heddle_link_info;

/** How many workers of a kind there are. */
HEDDLE_API int heddle_worker_count(const heddle_runtime *runtime, heddle_device device);

/** The worker that is number @p index among those of a kind, or NULL. */
HEDDLE_API heddle_worker *heddle_worker_at(heddle_runtime *runtime, heddle_device device, int index);

HEDDLE_API heddle_status heddle_worker_describe_sized(const heddle_worker *worker, heddle_worker_info *info,
                                                      size_t size);
HEDDLE_API heddle_status heddle_link_describe_sized(heddle_runtime *runtime, int from, int to, heddle_link_info *info,
                                                    size_t size);

/** Fills @p info, whose strings live until heddle_stop(). */
static inline heddle_status heddle_worker_describe(const heddle_worker *worker, heddle_worker_info *info)
{
    return heddle_worker_describe_sized(worker, info, sizeof *info);
}

/** @p from and @p to are GPUs' indices or HEDDLE_HOST. From a GPU to itself go the copies between overlapping parts. */
static inline heddle_status heddle_link_describe(heddle_runtime *runtime, int from, int to, heddle_link_info *info)
{
    return heddle_link_describe_sized(runtime, from, to, info, sizeof *info);
}

/* ---- Kernels ---- */

/** A column-major array of up to three dimensions: element (i, j, k) is number `i + j * stride + k * plane_stride` from
 *  `ptr`. heddle_vector(), heddle_matrix() and heddle_volume() make one. With no elements it is empty, which is legal
 *  and serves as a token. A kernel must read the strides from its own view. */
typedef struct heddle_view {
    void *ptr;
    size_t rows;
    size_t columns;      /**< If this and `stride` are both 0, there is one column. */
    size_t stride;       /**< In elements. Default: `rows`. */
    size_t element_size; /**< In bytes. */
    size_t planes;       /**< If this and `plane_stride` are both 0, there is one plane. */
    size_t plane_stride; /**< In elements. Default: `stride * columns`. */
} heddle_view;

#ifdef __cplusplus
static inline heddle_view *heddle_room_(heddle_view &&room = {})
{
    return &room;
}
#define HEDDLE_ROOM_ heddle_room_()
#else
#define HEDDLE_ROOM_ (&(heddle_view){0})
#endif

static inline const heddle_view *heddle_fill_(heddle_view *view, const void *ptr, size_t rows, size_t columns,
                                              size_t planes, size_t stride, size_t element_size)
{
    view->ptr = (void *)ptr;
    view->rows = rows;
    view->columns = columns;
    view->stride = stride ? stride : rows ? rows : columns == 0;
    view->element_size = element_size;
    view->planes = planes;
    view->plane_stride = planes == 0;
    return view;
}

/** A pointer to the view of @p count elements, to pass straight to a call:
 *  `heddle_data_register(runtime, heddle_vector(xs, n, sizeof *xs), &x)`. For a temporary, @p ptr is NULL. */
#define heddle_vector(ptr, count, element_size) heddle_fill_(HEDDLE_ROOM_, ptr, count, 1, 1, 0, element_size)

/** The same for a column-major matrix, whose columns start @p stride elements apart; 0 there means @p rows. */
#define heddle_matrix(ptr, rows, columns, stride, element_size)                                                        \
    heddle_fill_(HEDDLE_ROOM_, ptr, rows, columns, 1, stride, element_size)

/** The same for an array of three dimensions with no gaps, in which the rows' index changes fastest. */
#define heddle_volume(ptr, rows, columns, planes, element_size)                                                        \
    heddle_fill_(HEDDLE_ROOM_, ptr, rows, columns, planes, 0, element_size)

/** Returns 0, or its own error code to fail the task. */
typedef int (*heddle_function)(heddle_job *job);

/** What a kernel asks of a worker. `sm` and `memory` restrict only GPUs. */
typedef struct heddle_needs {
    heddle_device device;
    int sm;        /**< Ten times the least SM version: 13 is SM 1.3, 90 is SM 9.0. */
    size_t memory; /**< The least memory that the card must have, in bytes. */
    uint64_t reserved[4];
} heddle_needs;

/** What a cost function is told of a task. The views have no pointers. */
typedef struct heddle_cost_query {
    const heddle_worker *worker;
    const heddle_view *const *args;
    size_t arg_count;
    const void *params;
    double work;
    void *context; /**< The kernel's. */
    int cores;     /**< That the task would have. */
} heddle_cost_query;

typedef struct heddle_kernel_desc {
    const char *name;     /**< Copied. With `version`, the key of its performance model. */
    heddle_function cpu;  /**< Does the work. Virtual GPUs run it too, unless `needs.device` is HEDDLE_CPU. */
    heddle_function cuda; /**< Only enqueues work on its stream, maybe before its inputs exist: see heddle/cuda.h. */
    heddle_needs needs;
    const struct heddle_cuda_state *cuda_state; /**< Per-stream state, shared by the kernels that name the same. */
    void *context;                              /**< For heddle_job_context(). */
    bool holds_successors; /**< Successors wait for its verdict, since its bad output could fault them. */
    unsigned version;      /**< Raise it when the kernel's speed changes. */
    /** Predicts seconds in place of the learnt model; a negative answer leaves it to the model. Any thread calls it. */
    double (*cost)(const heddle_cost_query *query);
    /** Does the work of several tasks in one call: see heddle_batch_size(). `cpu_batch` stands in for it on virtual
     * GPUs. A task with no company gets `cuda` or `cpu`, so those are needed too. */
    heddle_function cuda_batch, cpu_batch;
    bool is_capturable; /**< Its CUDA function keeps the promises of heddle/graph.h, and may go into a CUDA graph. */
    bool mixes_shapes;  /**< A batch may hold tasks of different shapes, so its function reads each job's views. */
    char unused_[6];
    bool sets_lengths; /**< It may call heddle_job_set_length(), so its successors wait for its end. */
} heddle_kernel_desc;

HEDDLE_API heddle_status heddle_kernel_create_sized(heddle_runtime *runtime, const heddle_kernel_desc *desc,
                                                    size_t size, heddle_kernel **kernel);

/** Makes a kernel of @p desc, which needs a name and a `cpu` or `cuda` function. */
static inline heddle_status heddle_kernel_create(heddle_runtime *runtime, const heddle_kernel_desc *desc,
                                                 heddle_kernel **kernel)
{
    return heddle_kernel_create_sized(runtime, desc, sizeof *desc, kernel);
}

/** Argument @p index in the memory of the worker that runs the job, or NULL past the last. */
HEDDLE_API const heddle_view *heddle_arg(const heddle_job *job, size_t index);

/** How many arguments the task named, repeated ones included. */
HEDDLE_API size_t heddle_arg_count(const heddle_job *job);

/** Member @p member of the bundle that is argument @p index, or NULL past the last. Member 0 is the argument itself. */
HEDDLE_API const heddle_view *heddle_arg_member(const heddle_job *job, size_t index, size_t member);

/** Says how much of an output is valid: @p length elements of a vector, columns of a matrix, or planes. Later tasks and
 *  acquires that read the buffer see that length, and copies stop at it, until it is overwritten or gets another.
 *  @p arg is one of the job's views, of a whole buffer that the task writes, and the kernel says `sets_lengths`.
 *  The view then has the new length. On a CPU worker, a temporary grows if need be: it keeps its values, and may move.
 *  Parts of the buffer keep their shapes. Returns 0, or a code for the function to return. */
HEDDLE_API int heddle_job_set_length(heddle_job *job, const heddle_view *arg, size_t length);

/** The task's copy of its parameters: on the host, aligned for any standard type, NULL if it has none. */
HEDDLE_API const void *heddle_params(const heddle_job *job);

/** The task's `scratch` bytes, uninitialised, in the worker's memory and aligned to 256; NULL if it asked for none. */
HEDDLE_API void *heddle_scratch(const heddle_job *job);

/** The index of the GPU that runs the job, or HEDDLE_HOST. */
HEDDLE_API int heddle_job_gpu(const heddle_job *job);

/** The worker that runs the job. */
HEDDLE_API heddle_worker *heddle_job_worker(const heddle_job *job);

/** How many cores the job has, and so how many threads it should run. After a wait it has one. */
HEDDLE_API int heddle_job_cores(const heddle_job *job);

/** The handle that was argument @p index, to cut it or pass it to children; of a bundle, its first member. NULL past
 *  the last. It stays good in the function even if the program has begun to unregister it. */
HEDDLE_API heddle_data *heddle_job_data(const heddle_job *job, size_t index);

/** Waits for the task's children, while the worker runs other tasks, and returns the first failure among them. The
 *  job's arguments then have what the children wrote. The task fails with its children, whatever it returns. */
HEDDLE_API heddle_status heddle_job_wait(heddle_job *job);

/** The `context` of the job's kernel. */
HEDDLE_API void *heddle_job_context(const heddle_job *job);

/** In a function on a CPU worker: the task does not end when the function returns 0, but when any thread releases or
 *  fails @p hold, as after outside I/O. The worker goes on to other tasks. Copy out the arguments' pointers, which stay
 *  good until then; the job and its scratch do not. HEDDLE_INVALID on a GPU, and in a task that reduces.
 *  If the function then fails, the task fails at once and the hold is stale. HEDDLE_CANCELLED if heddle_cancel_all()
 *  has come since the task was submitted: start nothing, and return. */
HEDDLE_API heddle_status heddle_job_defer(heddle_job *job, heddle_hold **hold);

/** A batch is the independent tasks that a GPU holds of one kernel, with arguments of the same shapes and strides
 * unless it `mixes_shapes`; their parameters may differ. The batch function gets the first one's job, and what it
 * returns counts for all. Tasks that reduce, or have more than HEDDLE_MAX_BATCH_ARGS arguments, are never batched.
 * Outside a batch function the size is 1. */
HEDDLE_API size_t heddle_batch_size(const heddle_job *job);

/** The job of the batch's task number @p index, or NULL past the last. */
HEDDLE_API heddle_job *heddle_batch_job(heddle_job *job, size_t index);

/** An array in the GPU's memory of each task's pointer for argument @p index, as `cublasDgemmBatched` takes it.
 *  NULL past the last argument, and outside a batch function. */
HEDDLE_API void *const *heddle_batch_pointers(const heddle_job *job, size_t index);

/* ---- Data ---- */

typedef enum heddle_mode {
    HEDDLE_READ = 1,
    HEDDLE_WRITE = 2, /**< The task writes every element, so nothing is copied in. */
    HEDDLE_READ_WRITE = 3,
    HEDDLE_COMMUTE = 7,      /**< READ_WRITE, but consecutive commuting tasks run one at a time in any order. */
    HEDDLE_REDUCE = 11,      /**< The task adds to a private partial: see heddle_data_set_reduction(). */
    HEDDLE_READ_ON_HOST = 17 /**< READ, but on the host and really arrived, so a CUDA function can look at it. */
} heddle_mode;

HEDDLE_API heddle_status heddle_data_register_sized(heddle_runtime *runtime, const heddle_view *view, size_t size,
                                                    heddle_data **data);
HEDDLE_API heddle_status heddle_data_register_on_sized(heddle_runtime *runtime, int gpu, const heddle_view *view,
                                                       size_t size, heddle_data **data);
HEDDLE_API heddle_status heddle_data_share_sized(heddle_runtime *runtime, const heddle_view *view, size_t size,
                                                 heddle_mode mode, heddle_data **data);
HEDDLE_API heddle_status heddle_data_temporary_sized(heddle_runtime *runtime, const heddle_view *shape, size_t size,
                                                     heddle_data **data);
HEDDLE_API heddle_status heddle_data_view_sized(heddle_data *data, heddle_view *view, size_t size);

/** Lends host memory to Heddle: until it is unregistered, touch it only in a task or under an acquire.
 *  HEDDLE_INVALID if it shares a byte with a live buffer; tiles of one matrix may interleave. */
static inline heddle_status heddle_data_register(heddle_runtime *runtime, const heddle_view *view, heddle_data **data)
{
    return heddle_data_register_sized(runtime, view, sizeof *view, data);
}

/** The same for the memory of GPU number @p gpu, which is then the data's home. Tasks on that GPU work in place, it
 *  is never evicted and counts against no budget, and it holds the final value once unregistered. Other workers and
 *  acquires get copies. See heddle/cuda.h for the program's own streams. A virtual GPU's memory is any of the host's.
 */
static inline heddle_status heddle_data_register_on(heddle_runtime *runtime, int gpu, const heddle_view *view,
                                                    heddle_data **data)
{
    return heddle_data_register_on_sized(runtime, gpu, view, sizeof *view, data);
}

/** Registers host memory that may be registered already, as a library must with its caller's. @p mode is HEDDLE_READ,
 * if the handle is only ever read, or HEDDLE_READ_WRITE. Within a live buffer, and with its strides, the handle is
 * ordered with that buffer's and shares its copies; either may be unregistered first. Memory that overlaps a live
 * buffer in any other way is refused, unless both are only read. */
static inline heddle_status heddle_data_share(heddle_runtime *runtime, const heddle_view *view, heddle_mode mode,
                                              heddle_data **data)
{
    return heddle_data_share_sized(runtime, view, sizeof *view, mode, data);
}

/** A buffer that Heddle allocates where it is first written. @p shape has no `ptr`, and no gaps.
 *  Reading it before a write is refused at submit. */
static inline heddle_status heddle_data_temporary(heddle_runtime *runtime, const heddle_view *shape, heddle_data **data)
{
    return heddle_data_temporary_sized(runtime, shape, sizeof *shape, data);
}

/** Its shape and its place on the host. A temporary's `ptr`, and a length that tasks set, can be relied on only under
 * an acquire. */
static inline heddle_status heddle_data_view(heddle_data *data, heddle_view *view)
{
    return heddle_data_view_sized(data, view, sizeof *view);
}

/** A handle on a rectangle of @p parent, in all its planes. That may be a part itself. Use the parent and any parts in
 * any order, with no wait: tasks are ordered where their rectangles overlap. Within one task, only arguments that are
 * read may overlap.
 */
HEDDLE_API heddle_status heddle_data_part(heddle_data *parent, size_t row, size_t column, size_t rows, size_t columns,
                                          heddle_data **part);

/** The same for a box of three dimensions: @p first and @p size each give its rows, its columns and its planes. */
HEDDLE_API heddle_status heddle_data_box(heddle_data *parent, const size_t first[3], const size_t size[3],
                                         heddle_data **part);

/** Whether two handles share an element. HEDDLE_INVALID for a bundle, and for handles of two runtimes. */
HEDDLE_API heddle_status heddle_data_overlaps(heddle_data *data, heddle_data *other, bool *overlaps);

/** Several handles as one, such as the three arrays of a sparse block. A task or an acquire that names the bundle uses
 *  every member in that mode, and a job finds them with heddle_arg_member(); each counts towards HEDDLE_MAX_ARGS.
 *  Discards and hints apply to every member. Unregistering a bundle frees only its own handle. */
HEDDLE_API heddle_status heddle_data_bundle(heddle_data *const *members, size_t count, heddle_data **bundle);

/** Cuts @p parent into parts of @p rows by @p columns, smaller at the far edges. With `down` tiles to a column (the
 *  parent's rows over @p rows, rounded up), tile (i, j) is `tiles[i + j * down]`. @p capacity is the array's length. */
HEDDLE_API heddle_status heddle_data_tile(heddle_data *parent, size_t rows, size_t columns, heddle_data **tiles,
                                          size_t capacity);

/** Waits for the tasks that use @p data, and frees its handle and those of its parts. A whole buffer comes home first.
 *  HEDDLE_TASK_FAILED if its last writer failed, HEDDLE_DEVICE_LOST if it was lost; the handle is freed all the same.
 */
HEDDLE_API heddle_status heddle_data_unregister(heddle_data *data);

/** The same without waiting: the handle is stale at once, and the memory is the program's again at @p callback (which
 *  may be NULL) or after heddle_wait_all(). */
HEDDLE_API heddle_status heddle_data_unregister_async(heddle_data *data, heddle_callback callback, void *argument);

/** Waits for the tasks that a task with @p mode (READ, WRITE or READ_WRITE) would wait for, and brings @p data home.
 *  The calling thread may then use it until heddle_data_release(), or until it ends. After any error there is nothing
 *  to release. */
HEDDLE_API heddle_status heddle_data_acquire_for(heddle_data *data, heddle_mode mode, double seconds);

/** heddle_data_acquire_for() with no timeout. */
static inline heddle_status heddle_data_acquire(heddle_data *data, heddle_mode mode)
{
    return heddle_data_acquire_for(data, mode, HEDDLE_FOREVER);
}

/** Ends the calling thread's latest acquire of @p data. */
HEDDLE_API heddle_status heddle_data_release(heddle_data *data);

/** Acquires without waiting. @p callback (which may be NULL) or heddle_hold_wait_for() tells when the data may be used.
 *  @p hold is set before the callback can run, and any thread may release it. An acquire that failed holds up
 *  nothing, and releasing it only frees the handle. */
HEDDLE_API heddle_status heddle_data_acquire_async(heddle_data *data, heddle_mode mode, heddle_callback callback,
                                                   void *argument, heddle_hold **hold);

/** Waits at most @p seconds for an asynchronous acquire to be granted, and returns its outcome. */
HEDDLE_API heddle_status heddle_hold_wait_for(heddle_hold *hold, double seconds);

/** heddle_hold_wait_for() with no timeout. */
static inline heddle_status heddle_hold_wait(heddle_hold *hold)
{
    return heddle_hold_wait_for(hold, HEDDLE_FOREVER);
}

/** Under a granted acquire of a buffer or of any part of it: the buffer's length, as heddle_job_set_length() counts. */
HEDDLE_API heddle_status heddle_hold_length(heddle_hold *hold, size_t *length);

/** heddle_job_set_length() for a granted acquire that writes a whole buffer, which cannot grow. */
HEDDLE_API heddle_status heddle_hold_set_length(heddle_hold *hold, size_t length);

/** Ends the deferred task or the acquire; or gives the acquire up if it has not been granted yet. */
HEDDLE_API heddle_status heddle_hold_release(heddle_hold *hold);

/** The same, as a failure with @p code (not 0): what was held for writing has no valid value. @p message may be NULL.
 */
HEDDLE_API heddle_status heddle_hold_fail(heddle_hold *hold, int code, const char *message);

/** Allows HEDDLE_REDUCE on @p data. @p identity writes the neutral value to its argument 0, and @p combine adds its
 *  argument 1 to its argument 0. Consecutive reducing tasks run in parallel, each worker on its own partial. The next
 *  other use of the data combines the partials as a tree, and adds them to the value that the data had. */
HEDDLE_API heddle_status heddle_data_set_reduction(heddle_data *data, heddle_kernel *identity, heddle_kernel *combine);

/** Drops the value after the tasks submitted so far, so that it is never copied; a whole temporary gives its host
 *  memory back. Reads are refused until a write. */
HEDDLE_API heddle_status heddle_data_discard(heddle_data *data);

/** A hint: after its last submitted writer, start copying @p data to GPU number @p gpu, or to HEDDLE_HOST.
 *  Hints never change a result, and fail only on a bad handle. */
HEDDLE_API heddle_status heddle_data_prefetch(heddle_data *data, int gpu);

/** A hint: after the tasks submitted so far, GPU number @p gpu is done with @p data, and should evict it first. */
HEDDLE_API heddle_status heddle_data_evict(heddle_data *data, int gpu);

/** Whether GPU number @p gpu, or HEDDLE_HOST, has all of the value that the tasks started so far leave, or has it on
 *  its way. It does not wait. */
HEDDLE_API heddle_status heddle_data_is_valid(heddle_data *data, int gpu, bool *valid);

/* ---- Host memory ----
 * GPUs copy pinned memory directly. Other memory is staged through pinned chunks by cores that are idle. */

/** Allocates page-aligned memory, pinned where the driver allows. It lives until heddle_host_free(), even
 *  past heddle_stop(). */
HEDDLE_API heddle_status heddle_host_alloc(heddle_runtime *runtime, size_t bytes, void **memory);

/** Pins a whole allocation of the program's, until heddle_host_unpin() or heddle_stop(). Pin before registering.
 *  With a card that can pin nothing, it succeeds and the memory is staged. */
HEDDLE_API heddle_status heddle_host_pin(heddle_runtime *runtime, void *memory, size_t bytes);

/** Frees what heddle_host_alloc() gave. HEDDLE_INVALID while a buffer in the memory is registered. Once the runtime has
 *  stopped, @p runtime is ignored. */
HEDDLE_API heddle_status heddle_host_free(heddle_runtime *runtime, void *memory);

/** Undoes heddle_host_pin(). HEDDLE_INVALID while a buffer in the memory is registered. */
HEDDLE_API heddle_status heddle_host_unpin(heddle_runtime *runtime, void *memory);

/* ---- Tasks ---- */

/** Data named twice in a task is one access, with the union of the modes and one pointer. */
typedef struct heddle_access {
    heddle_data *data;
    heddle_mode mode;
} heddle_access;

/** Submit copies all that this points to. */
typedef struct heddle_task_desc {
    heddle_kernel *kernel;
    const heddle_access *args;
    size_t arg_count;
#ifdef __cplusplus
    std::initializer_list<heddle_access> arg_list; /**< What HEDDLE_ARGS fills: it lives as long as the descriptor. */
#else
    void *reserved[2];
#endif
    const void *params;
    size_t params_size;
    int priority;              /**< Among tasks that could start, the higher goes first. */
    heddle_device device;      /**< Run only on this kind of worker. */
    heddle_worker *worker;     /**< Run only on this worker. */
    heddle_task *const *after; /**< Run after these `after_count` tasks, and be cancelled if one fails. */
    size_t after_count;
    size_t scratch; /**< Bytes for heddle_scratch(). */
    double work;    /**< Its size in any unit that time grows with; models then learn from this, not from shapes. */
    heddle_callback callback;
    void *callback_argument;
    heddle_group *group;
    /** If it is cancelled before it starts, data that it would have updated, commuted on or reduced into stays valid
     *  without its part. So that it never runs on bad input, it starts only once its predecessors have really ended. */
    bool is_optional;
    /** Submit says HEDDLE_BUSY once more than three quarters of `pending_window` are pending, and never waits for room.
     *  The last quarter lets the tasks that follow an accepted one go in without waiting. */
    bool never_waits;
    char unused_[6];
    /** On a CPU it starts when it has at least `cores` workers' cores to itself, and takes up to `max_cores` if they
     * are idle; see heddle_job_cores(). 0 means 1, and `cores`. HEDDLE_MAX_CPUS as `max_cores` asks for all. */
    int cores, max_cores;
    /** Run on this worker unless it is busy and another would do, or it does not fit. It counts for less than `worker`
     *  and `device`. */
    heddle_worker *preferred;
} heddle_task_desc;

/** In a heddle_task_desc: `HEDDLE_ARGS({x, HEDDLE_READ}, {y, HEDDLE_WRITE})`. */
#ifdef __cplusplus
#define HEDDLE_ARGS(...) .arg_list = {__VA_ARGS__}
#else
#define HEDDLE_ARGS(...)                                                                                               \
    .args = (const heddle_access[]){__VA_ARGS__},                                                                      \
    .arg_count = sizeof((const heddle_access[]){__VA_ARGS__}) / sizeof(heddle_access)
#endif

/** In a heddle_task_desc: the variable that holds the parameters. */
#define HEDDLE_PARAMS(variable) .params = &(variable), .params_size = sizeof(variable)

/* A descriptor as the library reads it: in C++, with `arg_list` moved into `args`, in a copy that lasts for the call.
 */
#ifdef __cplusplus
static inline const heddle_task_desc *heddle_unlisted_(const heddle_task_desc *desc, heddle_task_desc &&copy = {})
{
    if (desc == nullptr || desc->arg_list.size() == 0)
        return desc;
    copy = *desc;
    copy.args = desc->arg_list.begin();
    copy.arg_count = desc->arg_list.size();
    return &copy;
}
#else
#define heddle_unlisted_(desc) (desc)
#endif

HEDDLE_API heddle_status heddle_submit_sized(const heddle_task_desc *desc, size_t size, size_t access_size,
                                             heddle_task **task);

/** Adds a task to the order, at this moment. If @p task is not NULL it gets a handle, to be released.
 *  With many tasks pending it waits for room, for as long as they can advance. After an error nothing was submitted
 *  and the callback is not called. An input whose writer failed is no error here: the task is cancelled.
 *
 *  From a task on a CPU worker, it is that task's child if it has no data, or some that lies within the task's
 * arguments or that the task made. On that data it takes its parent's place in the order, after its elder siblings; the
 * parent ends when its children have, and fails or is cancelled with them. A child on data that its parent writes
 * starts once the parent returns or waits. HEDDLE_INVALID if it writes what the parent only reads, would wait for the
 * parent's end, or uses the arguments of a task on a GPU. */
static inline heddle_status heddle_submit(const heddle_task_desc *desc, heddle_task **task)
{
    return heddle_submit_sized(heddle_unlisted_(desc), sizeof *desc, sizeof(heddle_access), task);
}

/** Waits for the task and its callback, for at most @p seconds, and returns its final status.
 *  With 0 seconds it only looks, which is allowed in a callback too. */
HEDDLE_API heddle_status heddle_task_wait_for(heddle_task *task, double seconds);

/** heddle_task_wait_for() with no timeout. */
static inline heddle_status heddle_task_wait(heddle_task *task)
{
    return heddle_task_wait_for(task, HEDDLE_FOREVER);
}

/** Cancels the task, and so those that read what it would have written. HEDDLE_BUSY if it has started. */
HEDDLE_API heddle_status heddle_task_cancel(heddle_task *task);

/** Frees the handle; the task goes on. A NULL or stale handle is ignored. */
HEDDLE_API void heddle_task_release(heddle_task *task);

/* ---- Groups ----
 * The failures of a group's tasks are reported by the group, and not by heddle_wait_all(). A group orders nothing. */

/** Makes an empty group, which tasks join through their `group`. */
HEDDLE_API heddle_status heddle_group_create(heddle_runtime *runtime, heddle_group **group);

/** Waits until none of its tasks is pending, for at most @p seconds, and reports on them as heddle_wait_all() does. The
 *  group can then be used again. With 0 seconds it only looks, which is allowed in a callback too. */
HEDDLE_API heddle_status heddle_group_wait_for(heddle_group *group, double seconds);

/** heddle_group_wait_for() with no timeout. */
static inline heddle_status heddle_group_wait(heddle_group *group)
{
    return heddle_group_wait_for(group, HEDDLE_FOREVER);
}

/** Cancels its tasks submitted so far that have not started. Does not wait. */
HEDDLE_API heddle_status heddle_group_cancel(heddle_group *group);

/** Frees the handle; the tasks go on, and what the group has not reported goes to heddle_wait_all(). A NULL or stale
 *  handle is ignored. */
HEDDLE_API void heddle_group_destroy(heddle_group *group);

#ifdef __cplusplus
}
static_assert(sizeof(std::initializer_list<heddle_access>) == 2 * sizeof(void *), "C and C++ share one layout");
#endif

#endif
