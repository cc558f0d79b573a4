/* Work stealing, as a plugin: HEDDLE_SCHED=./stealing.so PROGRAM
 * Each worker has a stack of tasks, and runs the newest, whose inputs are still in its cache. With none, it steals. */
#include <heddle/sched.h>

#include <stdlib.h>

struct stack {
    heddle_worker *worker;
    heddle_sched_task *top; /* Each task's word points to the one below. */
};

/* The core calls the hooks one at a time, so nothing here needs a lock. */
struct stealing {
    int count;
    int latest; /* The worker whose task has just ended, and so is releasing successors. */
    struct stack stacks[];
};

static int index_of(const heddle_worker *worker)
{
    heddle_worker_info info;
    heddle_worker_describe(worker, &info);
    return info.index;
}

static int start(heddle_runtime *runtime, void **state)
{
    int count = heddle_worker_count(runtime, HEDDLE_ANY);
    struct stealing *self = calloc(1, sizeof *self + (size_t)count * sizeof(struct stack));
    if (!self)
        return HEDDLE_NO_MEMORY;
    self->count = count;
    for (int i = 0; i < count; i++)
        self->stacks[i].worker = heddle_worker_at(runtime, HEDDLE_ANY, i);
    *state = self;
    return 0;
}

static bool fits_everywhere(const struct stealing *self, const heddle_sched_task *task)
{
    for (int i = 0; i < self->count; i++)
        if (!heddle_sched_fits(task, self->stacks[i].worker))
            return false;
    return true;
}

static void placeable(void *state, heddle_sched_task *task)
{
    struct stealing *self = state;
    /* A stack knows nothing of priorities or needs. The core's queues do. */
    if (heddle_sched_priority(task) != 0 || !fits_everywhere(self, task)) {
        heddle_sched_share(task, HEDDLE_ANY);
        return;
    }
    heddle_worker *gpu = heddle_sched_predecessor_gpu(task);
    struct stack *stack = &self->stacks[gpu ? index_of(gpu) : self->latest];
    *heddle_sched_word(task) = stack->top;
    stack->top = task;
}

static void idle(void *state, heddle_worker *worker)
{
    struct stealing *self = state;
    int own = index_of(worker);
    for (int i = 0; i < self->count; i++) { /* Its own stack first, then its neighbours'. */
        struct stack *stack = &self->stacks[(own + i) % self->count];
        heddle_sched_task *task = stack->top;
        if (task) {
            stack->top = *heddle_sched_word(task);
            *heddle_sched_word(task) = NULL;
            heddle_sched_place(task, worker);
            return;
        }
    }
}

static void started(void *state, heddle_sched_task *task, heddle_worker *worker)
{
    (void)state;
    *heddle_sched_word(task) = worker;
}

static void retired(void *state, heddle_sched_task *task)
{
    struct stealing *self = state;
    const heddle_worker *worker = *heddle_sched_word(task);
    if (worker) /* A cancelled task never started. */
        self->latest = index_of(worker);
}

const heddle_policy heddle_plugin = {.abi = HEDDLE_POLICY_ABI,
                                     .name = "stealing",
                                     .start = start,
                                     .stop = free,
                                     .placeable = placeable,
                                     .idle = idle,
                                     .started = started,
                                     .retired = retired};
