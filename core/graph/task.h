/* A pending task: one allocation that holds its accesses, its links into the graph, and its parameters. */
#ifndef CORE_GRAPH_TASK_H
#define CORE_GRAPH_TASK_H

#include "core/graph/graph.h"

/* A place on a GPU's stream, which only the device layer can read; 0 is none, and has always ended. */
typedef uint64_t position;

/* A set of memories, and so of kinds of worker: bit 0 is the host with its CPUs, and bit g + 1 is GPU g. */
typedef uint64_t device_set;

/* The bits of a heddle_mode. */
enum { MODE_COMMUTES = 4, MODE_REDUCES = 8, MODE_ON_HOST = 16 };

struct link;
struct scope;

/* What sets one kind of task apart from the others. */
struct task_kind {
    /* Takes the next step of a task that has become placeable, or that was parked and may go on. */
    void (*step)(struct worklist *work, struct task *task);
    /* Sets the message for the task's own `failure`. NULL in an operation. */
    void (*explain)(const struct task *task);
    /* Its status is final, and its callback and successors are yet to hear. May be NULL. */
    void (*retire)(struct task *task);
    /* Why the version that an operation leaves on a link is invalid. If NULL, it leaves what it found. */
    cause (*leaves)(const struct task *task, const struct link *link);
    /* Heddle puts it in the order for its own ends. It answers and calls back for itself, and no cancel reaches it. */
    bool is_operation;
    bool ignores_failures; /* An invalid input does not cancel it. */
    bool is_uncounted;     /* A wait for all tasks does not wait for it. */
};

/* What the graph knows of a task's kernel. */
struct task_type {
    const struct task_kind *kind;
    struct graph *graph;
    const char *name;
    bool holds_successors; /* Until it has really ended. */
};

struct access {
    union {
        struct data *data;
        struct reduction *reduction; /* If the mode is HEDDLE_REDUCE. */
    };
    atomic_int next_use;     /* How many ids later its handle is used next, or minus that if another overwrites it. */
    uint8_t mode;            /* Of all the arguments that name this data. */
    bool needs_identity;     /* The task is the first to write this partial. The worker only. */
    bool is_repeat : 1;      /* An earlier access names the same data, and stands for both. */
    unsigned member_of : 11; /* From 1: the argument whose bundle it is a further member of. These come last. */
};

_Static_assert(sizeof(struct access) == 16, "a task's size counts on it");

/* All but LINK_ALONE and the edges' are the bits of the mode. */
enum link_flag {
    LINK_READS = 1,    /* An invalid input cancels the task. */
    LINK_WRITES = 2,   /* The task's failure invalidates the output. */
    LINK_COMMUTES = 4, /* The task needs its epoch's token. */
    LINK_ALONE = 8,    /* The task is its epoch's only member. */
    LINK_LATE = 16,    /* Successors wait for the task's end, even if it is issued. */
    LINK_EDGE = 32,    /* It waits on an epoch, and is a member of none. */
    LINK_AFTER = 64    /* An edge that the program asked for, which no data stands behind. These come last. */
};

/* Makes a task a member of one epoch, and has it wait for the one before. */
struct link {
    struct link *next; /* Among those that wait on the same epoch. Fixed once there. */
    struct task *task;
    union {
        struct epoch *epoch;
        position after; /* With LINK_EDGE: where the other task was issued. */
    };
    cause input; /* Why the version that it waited for is invalid. */
    uint8_t flags;
    bool was_issued;
};

/* What few tasks need. */
struct extras {
    alignas(16) heddle_callback callback;
    void *callback_argument;
    struct future *future;
    struct group *group;
    size_t scratch;
    struct chunk *scratch_chunk;
    double work;
    struct scope *scope; /* That it is a child in. */
    uint64_t parent_id;  /* That scope's, for who looks at a task that may retire meanwhile. */
    uint16_t pinned_cpu, least_cores, most_cores;
    uint16_t preferred; /* A worker's index, from 1. */
};

enum stage {
    STAGE_FREE,
    STAGE_BLOCKED,   /* Some predecessor is neither issued nor done. */
    STAGE_SETTLING,  /* It must not be placed before its predecessors have really ended. */
    STAGE_OFFERED,   /* To the policy, which has not placed it yet. */
    STAGE_ARRIVING,  /* Placed on CPUs, which must wait for its predecessors' end. */
    STAGE_QUEUED,    /* For a worker. */
    STAGE_COMMUTING, /* Another task has one of its tokens. */
    STAGE_FETCHING,  /* Waiting for memory or for copies. */
    STAGE_RUNNING,   /* On a CPU or a stream; or an acquire that was granted. */
    STAGE_ENDING     /* Over, but its status is not final before its predecessors'. */
};

enum fate { FATE_OPEN, FATE_STARTED, FATE_CANCELLED };

enum task_flag {
    TASK_EXTRAS = 1,
    TASK_PARAMS = 2,
    TASK_PINNED = 4, /* To a CPU worker. */
    TASK_SETTLES = 8,
    TASK_COMMUTES = 16,
    TASK_REDUCES = 32,
    TASK_COMBINES = 64, /* Two partials, or the last one and the data. */
    TASK_IGNORED = 128, /* By the policy. */
    TASK_OPTIONAL = 256,
    TASK_SETS_LENGTHS = 512,
    TASK_WIDE = 1024,  /* It may take more than one core. */
    TASK_INNER = 2048, /* A child that only its siblings can come to wait for. */
    TASK_GATED = 4096, /* A child that its parent's function holds back, since both may touch the same data. */
    TASK_LOCAL = 8192, /* If only CPUs can run it, it waits in its shard's queue. */
    TASK_PREFERS = 16384
};

/* The two halves of a count of predecessors, or of an epoch's members. */
#define ONE_UNISSUED ((uint64_t)1)
#define ONE_UNFINISHED ((uint64_t)1 << 32)
#define ONE_OF_EACH (ONE_UNISSUED + ONE_UNFINISHED)

struct task {
    /* Whoever has the task: a worklist, a queue, a stream, a GPU worker. */
    struct list_node node;
    union {
        struct task *child;  /* In a queue's heap. */
        position awaited;    /* While fetching. */
        struct scope *scope; /* Of its children, if it `is_parent`. */
    };
    _Atomic(device_set) fits;
    float rank;
    float cost;       /* Predicted seconds on the GPU that has it. */
    int code;         /* The kernel function's. */
    uint8_t failure;  /* A heddle_status: its own failure, which counts only if no predecessor's does. */
    int8_t failed_on; /* A GPU's index, or HEDDLE_HOST. */
    bool has_tokens : 1;
    bool was_starved : 1; /* Of host memory. */
    bool is_parent : 1;
    bool is_set_aside : 1; /* The policy has heard the last of it. */
    bool has_partial;      /* Of its worker's, so it must stay there. */

    /* Any thread. The acquire-release decrements of `waits` order all that predecessors write here and in the links. */
    atomic_uint_least64_t waits; /* Predecessors, and the task itself as one more that is unfinished. */
    _Atomic(position) after;     /* Where the latest predecessor was issued. */
    atomic_uintptr_t queue;      /* The last it was put in; see queue.c. */
    _Atomic(cause) cause;
    atomic_uchar stage, fate;

    /* Fixed at submit. */
    uint16_t flags;
    const struct task_type *type;
    uint64_t id;
    struct shape_model *model;
    int priority;
    uint32_t link_count;
    uint16_t access_count;
    uint8_t shard;

    uint8_t size_class;
    uint8_t params_units; /* See task_params_room(). */
    bool is_marked;       /* Under the order lock. */
    atomic_ushort note;   /* The program's words on its failure. */
    void *policy_word;
    alignas(16) struct access accesses[]; /* Then links, extras and parameters. */
};

_Static_assert(sizeof(struct task) + 2 * (sizeof(struct access) + sizeof(struct link)) <= 224,
               "with two epochs, a task of two arguments costs 288 bytes");

enum { SMALL_TASK_CLASSES = 32 };

/* Then its bytes hold submission back, besides its being one more task. */
static inline bool task_is_large(const struct task *task)
{
    return task->size_class >= SMALL_TASK_CLASSES;
}

static inline struct task *task_of(struct list_node *node)
{
    return CONTAINER(node, struct task, node);
}

static inline struct link *task_links(const struct task *task)
{
    return (struct link *)&task->accesses[task->access_count];
}

static inline struct extras *task_extras(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? (struct extras *)&task_links(task)[task->link_count] : NULL;
}

static inline void *task_params(const struct task *task)
{
    struct extras *end = (struct extras *)&task_links(task)[task->link_count];
    return task->flags & TASK_PARAMS ? end + (task->flags & TASK_EXTRAS) : NULL;
}

enum { PARAMS_UNIT = 16, TOO_MANY_UNITS = UINT8_MAX };

/* The bytes of its parameters, and of some zeros after them; unless it has TOO_MANY_UNITS. */
static inline size_t task_params_room(const struct task *task)
{
    return (size_t)task->params_units * PARAMS_UNIT;
}

static inline struct future *task_future(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? task_extras(task)->future : NULL;
}

static inline struct group *task_group(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? task_extras(task)->group : NULL;
}

static inline struct scope *task_scope(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? task_extras(task)->scope : NULL;
}

/* The index of the CPU worker that it is pinned to, or else 0. */
static inline int task_pinned_cpu(const struct task *task)
{
    return task->flags & TASK_PINNED ? task_extras(task)->pinned_cpu : 0;
}

static inline size_t task_scratch(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? task_extras(task)->scratch : 0;
}

static inline double task_work(const struct task *task)
{
    return task->flags & TASK_EXTRAS ? task_extras(task)->work : 0;
}

bool stage_may_follow(enum stage from, enum stage to);

/* The one way in which a stage changes. With a `from`, it changes only if that is the stage, as it returns. */
static inline bool task_move_from(struct task *task, const enum stage *from, enum stage to)
{
    unsigned char stage = from ? (unsigned char)*from : 0;
    INVARIANT(stage_may_follow(from ? stage : peek(&task->stage), to));
    if (!from)
        publish(&task->stage, to);
    return !from || atomic_compare_exchange_strong(&task->stage, &stage, to);
}

/* For whoever has the task. */
static inline void task_move(struct task *task, enum stage to)
{
    task_move_from(task, NULL, to);
}

/* Whether all its predecessors have really ended. */
static inline bool task_is_ready(const struct task *task)
{
    return atomic_load(&task->waits) <= ONE_UNFINISHED;
}

bool task_look_for_cancellation(struct task *task);

/* Whether it need not start: it was cancelled, or an input is invalid. */
static inline bool task_is_cancelled(struct task *task)
{
    bool is_within_reach = task->flags & TASK_EXTRAS || task->id <= peek(&task->type->graph->cancelled_up_to);
    return is_within_reach ? task_look_for_cancellation(task) : peek(&task->cause) != 0;
}

/* Why one of the versions that it reads is invalid. Any cause beats a discard. */
cause task_worst_input(const struct task *task);

/* The point of no return; false if a cancellation came first. */
bool task_begin(struct task *task);

/* The same for a task that has failed, maybe before it began: either that counts or a cancellation that came first. */
void task_seal_fate(struct task *task);

/* The rest are under the order lock. */
void tasks_init(struct shard *shard);

/* Room for a task with `bytes` after its accesses; only `size_class` is set. NULL without memory. */
struct task *task_allocate(struct shard *shard, size_t access_count, size_t bytes);

/* Visits every pending task, in no order. Each may retire meanwhile, but what is fixed at submit stays readable. */
void tasks_each(struct graph *graph, void (*visit)(struct task *task, void *argument), void *argument);

#endif
