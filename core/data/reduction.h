/* Reductions. Each worker adds to a partial of its own, and ordinary tasks combine the partials afterwards. */
#ifndef CORE_DATA_REDUCTION_H
#define CORE_DATA_REDUCTION_H

#include "core/graph/order.h"
#include "core/workers/worker.h"

/* One run of reducing tasks on one handle. The task that adds the last partial to the data frees it. */
struct reduction {
    struct data *data;
    const heddle_kernel *identity, *combine;
    /* Under the order lock. Submit makes as many partials as the tasks so far could claim. */
    int count;
    bool is_closing;
    atomic_int claimed;
    struct data **of_worker; /* Each worker writes its own entry. */
    struct data *partials[];
};

/* The handle that the program named. */
static inline struct data *access_named(const struct access *access)
{
    return access->mode == HEDDLE_REDUCE ? access->reduction->data : access->data;
}

/* What the task really works on, once it has claimed its partials on the worker. */
static inline struct data *access_target(const struct access *access, const heddle_worker *worker)
{
    return access->mode == HEDDLE_REDUCE ? access->reduction->of_worker[worker->index] : access->data;
}

/* Under the order lock; false without memory. Preparing closes the reductions that the request's accesses meet, and has
 * its reducing accesses join one. */
bool reductions_prepare(struct agent *agent, const struct request *request, struct access *accesses);
bool reductions_close(struct agent *agent, struct data *data);
bool reduction_close_on(struct agent *agent, struct piece *piece);
struct data *partial_create(const struct data *data);
device_set reduction_combine_fits(const struct data *data);

/* Frees those that could not be closed. */
void reductions_abandon(struct data *data);

/* On the worker: claim before fetching, and begin once the task is sure to run. */
void reduction_claim(struct task *task, const heddle_worker *worker);
void reduction_begin(struct task *task, const heddle_worker *worker);

/* Whether a combining task has nothing to add. */
static inline bool reduction_source_is_unused(const struct task *task)
{
    return task->accesses[1].data->is_blank_partial;
}

#endif
