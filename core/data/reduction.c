/* Opens reductions, hands out their partials, and closes them with a tree of tasks. */
#include "core/data/reduction.h"

#include "core/data/operations.h"
#include "core/gpu/gpu.h"

#include <stdlib.h>

heddle_status heddle_data_set_reduction(heddle_data *data, heddle_kernel *identity, heddle_kernel *combine)
{
    struct data *locked;
    heddle_status status = data_lock(data, &locked);
    if (status)
        return status;
    struct agent agent = {.runtime = locked->slot.runtime};
    if (!identity || !combine || identity->runtime != agent.runtime || combine->runtime != agent.runtime)
        return order_leave(&agent, fail(HEDDLE_INVALID, "a reduction needs two kernels of the data's own runtime"));
    if (!reductions_close(&agent, locked))
        return order_leave(&agent, fail_no_memory("a reduction"));
    locked->identity = identity;
    locked->combine = combine;
    return order_leave(&agent, HEDDLE_OK);
}

device_set reduction_combine_fits(const struct data *data)
{
    size_t bytes = pool_add_size(pool_add_size(0, data_bytes(data)), data_bytes(data));
    return gpus_with_room(data->slot.runtime, data->identity->fits & data->combine->fits, bytes);
}

static void set_on_pieces(struct data *data, struct reduction *reduction)
{
    EACH_COVER (cover, data)
        cover->piece->reduction = reduction;
}

static void free_reduction(heddle_status status, void *reduction)
{
    (void)status;
    free(reduction);
}

/* Adds the last partial to its parent in a binomial tree, or the only one left to the data. */
static bool combine_last(struct agent *agent, struct reduction *reduction)
{
    int last = reduction->count - 1;
    struct data *source = reduction->partials[last];
    struct data *target =
        last ? reduction->partials[last - (1 << (31 - __builtin_clz((unsigned)last)))] : reduction->data;
    struct request request = {
        .kernel = reduction->combine,
        .accesses =
            (struct access[]){{.data = target, .mode = HEDDLE_READ_WRITE}, {.data = source, .mode = HEDDLE_READ}},
        .access_count = 2,
        .fits = reduction_combine_fits(reduction->data),
        .flags = TASK_COMBINES,
        .desc = last ? NULL : &(heddle_task_desc){.callback = free_reduction, .callback_argument = reduction},
        .gate = last ? reduction->data : NULL};
    reduction->count--; /* After the last one is ordered, another thread may free the reduction. */
    if (!order_append(agent, &request)) {
        reduction->count++;
        return false;
    }
    unregister_later(agent, source, NULL, NULL); /* Without memory for this, heddle_stop() frees it. */
    return true;
}

/* Can be called again after it has run out of memory. */
static bool close_reduction(struct agent *agent, struct reduction *reduction)
{
    struct data *data = reduction->data;
    int count = reduction->count;
    reduction->is_closing = true;
    for (int i = 0; i < count; i++)
        if (!combine_last(agent, reduction))
            return false;
    if (count == 0)
        free(reduction);
    set_on_pieces(data, NULL);
    return true;
}

bool reduction_close_on(struct agent *agent, struct piece *piece)
{
    return !piece->reduction || close_reduction(agent, piece->reduction);
}

bool reductions_close(struct agent *agent, struct data *data)
{
    EACH_COVER (cover, data)
        if (!reduction_close_on(agent, cover->piece))
            return false;
    return true;
}

void reductions_abandon(struct data *data)
{
    EACH_COVER (cover, data) {
        struct reduction *reduction = cover->piece->reduction;
        if (reduction)
            set_on_pieces(reduction->data, NULL);
        free(reduction);
    }
}

static struct reduction *open_reduction(struct agent *agent, struct data *data)
{
    struct reduction *reduction = data->covers->piece->reduction;
    if (reduction && reduction->data == data && !reduction->is_closing)
        return reduction;
    size_t workers = (size_t)runtime_worker_count(agent->runtime);
    if (!reductions_close(agent, data) || !(reduction = calloc(1, sizeof *reduction + 2 * workers * sizeof(void *))))
        return NULL;
    reduction->data = data;
    reduction->identity = data->identity;
    reduction->combine = data->combine;
    reduction->of_worker = reduction->partials + workers;
    set_on_pieces(data, reduction);
    return reduction;
}

struct data *partial_create(const struct data *data)
{
    heddle_view shape = {NULL, data_rows(data), data_columns(data), data_rows(data), data->buffer->element_size};
    return data_create(data->slot.runtime, &shape, NULL, true);
}

/* A task claims at most one partial on each GPU that it is tried on, and one on a CPU. */
static bool add_partials(heddle_runtime *runtime, struct reduction *reduction, device_set fits)
{
    for (int i = 0; i < __builtin_popcountll(fits) && reduction->count < runtime_worker_count(runtime); i++) {
        struct data *partial = partial_create(reduction->data);
        if (!partial)
            return false;
        partial->identity = reduction->identity;
        partial->is_blank_partial = true;
        reduction->partials[reduction->count++] = partial;
    }
    return true;
}

bool reductions_prepare(struct agent *agent, const struct request *request, struct access *accesses)
{
    for (struct access *access = accesses; access < accesses + request->access_count; access++) {
        if (access->mode != HEDDLE_REDUCE) {
            if (!reductions_close(agent, access->data))
                return false;
        } else if (!(access->reduction = open_reduction(agent, access->data)) ||
                   !add_partials(agent->runtime, access->reduction, request->fits)) {
            return false;
        }
    }
    return true;
}

void reduction_claim(struct task *task, const heddle_worker *worker)
{
    for (struct access *access = task->accesses; access < task->accesses + task->access_count; access++)
        if (access->mode == HEDDLE_REDUCE && !access_target(access, worker))
            access->reduction->of_worker[worker->index] =
                access->reduction->partials[atomic_fetch_add(&access->reduction->claimed, 1)];
    task->has_partial = true;
}

void reduction_begin(struct task *task, const heddle_worker *worker)
{
    for (struct access *access = task->accesses; access < task->accesses + task->access_count; access++) {
        struct data *data = access_target(access, worker);
        if (access->mode & HEDDLE_WRITE && data->is_blank_partial) {
            access->needs_identity = true;
            data->is_blank_partial = false;
        }
    }
}
