/* A GPU's worker issues reserved tasks, alone or in batches, behind whatever they depend on. */
#include "core/data/reduction.h"
#include "core/gpu/timing.h"
#include "core/memory/reserve.h"
#include "core/memory/residency.h"
#include "core/models/models.h"
#include "core/replay/replay.h"
#include "core/trace/trace.h"
#include "core/workers/gpu_window.h"
#include "core/workers/job.h"
#include "core/workers/policy.h"

#define LONG_SECONDS 30e-6 /* Beside which a pair of events costs little. */
#define BATCH_SECONDS 3e-3

/* A batch waits for all its inputs, so it takes no task whose upload is more than this many copies behind. */
enum { UPLOAD_SLACK = 32, LAUNCHES_PER_MARK = 32, MOST_LAUNCHES = 256 };

/* Behind its predecessor if that is the last on its stream, which needs no event; otherwise where it waits least. */
static struct stream *choose_stream(struct gpu *gpu, const struct task *task)
{
    /* Graphs share their per-stream states; and a calibration wants each kernel's time undisturbed. */
    if (task->flags & TASK_GRAPH || gpu->runtime->config.models == HEDDLE_MODELS_CALIBRATE)
        return &gpu->streams[0];
    stamp after = peek(&task->after);
    if (after && stamp_gpu(after) == gpu->index &&
        stamp_number(after) == peek(&stamp_stream(gpu->runtime, after)->issued))
        return stamp_stream(gpu->runtime, after);
    int best = 0;
    for (int lane = 1; lane < COMPUTE_STREAMS; lane++)
        best = gpu->issued_seconds[lane] < gpu->issued_seconds[best] ? lane : best;
    return &gpu->streams[best];
}

/* Starts what copies are left, and orders the stream behind the task's inputs. Under the residency lock, as is all
 * down to commit(). */
static struct fetch prepare(struct task *task, struct stream *stream)
{
    struct fetch fetch = residency_fetch(task, stream->gpu);
    if (!fetch.status && !fetch.awaited && task->kernel->operation == OP_TASK)
        fetch.awaited = residency_await(task, stream);
    task->awaited = fetch.awaited;
    return fetch;
}

/* Makes a task that has begun the next member of the launch, which starts with it if `first` is NULL. */
static struct flight *board(struct flight *first, struct task *task, struct stream *stream)
{
    task->awaited = stream_stamp(stream, peek(&stream->issued) + 1 + (first ? (uint64_t)first->count : 0));
    struct flight *flight = gpu_flight(stream->gpu, task->awaited);
    flight->task = task;
    flight->first = first ? first : flight;
    flight->pointers = NULL;
    flight->count = flight->code = flight->verdict[0] = flight->verdict[1] = 0;
    flight->first->count++;
    gpu_remove_reserved(stream->gpu, task);
    return flight->first;
}

static bool have_one_shape(const struct data *a, const struct data *b)
{
    return data_rows(a) == data_rows(b) && data_columns(a) == data_columns(b) &&
           a->buffer->element_size == b->buffer->element_size;
}

static bool is_alike(const struct task *a, const struct task *b)
{
    if (a->kernel != b->kernel || a->access_count != b->access_count || b->flags & (TASK_REDUCES | TASK_COMBINES))
        return false;
    for (const struct access *x = a->accesses, *y = b->accesses; x < a->accesses + a->access_count; x++, y++)
        if ((x->mode | y->mode) & MODE_ON_HOST || !(a->kernel->desc.mixes_shapes || have_one_shape(x->data, y->data)))
            return false;
    return true;
}

/* A batch function takes each argument's stride from its first task. */
static bool has_same_strides(const struct task *a, const struct task *b, int gpu)
{
    for (size_t i = 0; i < a->access_count && !a->kernel->desc.mixes_shapes; i++)
        if (data_gpu_view(a->accesses[i].data, gpu).stride != data_gpu_view(b->accesses[i].data, gpu).stride)
            return false;
    return true;
}

static bool provide_pointers(struct flight *first, int most)
{
    struct gpu *gpu = first->stream->gpu;
    struct block *block = reserve_block(gpu, (size_t)most * first->task->access_count * sizeof(void *) + 1);
    if (block && transfer_await(first->stream, gpu, block->usage.used))
        pool_give(&gpu->pool, block);
    else
        first->pointers = block;
    return first->pointers;
}

/* Reserved tasks are independent of each other, since a task is placed only once its predecessors are issued. */
static void gather(struct flight *first)
{
    struct stream *stream = first->stream;
    struct gpu *gpu = stream->gpu;
    int most = gpu->reserved_count < MOST_BATCHED ? gpu->reserved_count + 1 : MOST_BATCHED;
    most = most < FLIGHTS - gpu->issued_count ? most : FLIGHTS - gpu->issued_count;
    uint64_t landed = peek(&gpu->streams[LANE_IN].ended), needed = residency_last_upload(first->task, gpu);
    uint64_t last_upload = (needed > landed ? needed : landed) + UPLOAD_SLACK;
    double seconds = first->task->cost;
    LIST_EACH (struct task, task, &gpu->reserved, node) {
        if (first->count == most || seconds + first->task->cost > BATCH_SECONDS)
            return;
        if (!is_alike(first->task, task) || !stamp_has_ended(gpu->runtime, task->awaited) || task_is_doomed(task) ||
            residency_last_upload(task, gpu) > last_upload || !has_same_strides(first->task, task, gpu->index))
            continue;
        if (!first->pointers && !provide_pointers(first, most))
            return;
        struct fetch fetch = prepare(task, stream);
        if (!fetch.status && !fetch.awaited && task_begin(task)) {
            board(first, task, stream);
            seconds += task->cost;
        }
    }
}

static void commit(struct flight *first)
{
    uint64_t last = stamp_number(first->task->awaited) + (uint64_t)first->count - 1;
    for (int i = 0; i < first->count; i++) {
        struct flight *flight = flight_member(first, i);
        flight->risks = residency_commit(flight->task, first->stream, last);
        reserve_unpin(flight->task, first->stream->gpu);
    }
}

static void upload_pointers(const struct flight *first)
{
    struct gpu *gpu = first->stream->gpu;
    stamp at = first->task->awaited;
    void **pointers = &gpu->pinned->pointers[stamp_lane(at)][stamp_number(at) % FLIGHTS * HEDDLE_MAX_BATCH_ARGS];
    size_t count = 0;
    for (size_t arg = 0; arg < first->task->access_count; arg++)
        for (int i = 0; i < first->count; i++)
            pointers[count++] = job_view(&flight_member(first, i)->task->accesses[arg], gpu->worker).ptr;
    size_t bytes = count * sizeof *pointers;
    struct copy copy = {{NULL, pointers, bytes, false},
                        {gpu->device, first->pointers->address, bytes, gpu->runtime->config.allocator.allocate},
                        bytes,
                        1};
    if (bytes > 0 && !gpu_is_lost(gpu))
        gpu_did(gpu, gpu->driver->copy(gpu->device, first->stream->handle, &copy));
}

static int run_flight(void *argument)
{
    struct flight *flight = argument;
    return flight->task->flags & TASK_GRAPH ? graph_run(flight) : job_run_flight(flight);
}

/* Counts the launch in the window. Returns its predicted seconds. */
static double account(struct gpu *gpu, const struct flight *first)
{
    double seconds = 0;
    for (int i = 0; i < first->count; i++)
        seconds += flight_member(first, i)->task->cost;
    if (gpu->runtime->chosen_policy->flags & HEDDLE_POLICY_USES_MODELS) {
        double now = runtime_now(gpu->runtime);
        gpu->busy_until = (gpu->issued_count > 0 && gpu->busy_until > now ? gpu->busy_until : now) + seconds;
        poke(&flight_member(first, first->count - 1)->ends_at, gpu->busy_until);
    }
    gpu->issued_count += first->count;
    gpu->issued_since_poll += first->count;
    gpu->launch_count++;
    gpu->issued_seconds[stamp_lane(first->task->awaited)] += seconds;
    poke(&gpu->worker->tasks, peek(&gpu->worker->tasks) + (uint64_t)first->count);
    for (int i = 0; i < first->count; i++) {
        policy_started(flight_member(first, i)->task, gpu->worker);
        if (gpu->runtime->trace)
            trace_started(flight_member(first, i)->task, gpu->worker);
    }
    return seconds;
}

static void launch(struct gpu *gpu, struct flight *first)
{
    struct stream *stream = first->stream;
    struct task *task = first->task;
    if (task->flags & (TASK_REDUCES | TASK_COMBINES))
        reduction_begin(task, gpu->worker);
    bool is_long = account(gpu, first) > LONG_SECONDS || first->count > 1;
    /* Timed events delay a stream of the program's that waits for this one, so then only samples are timed. */
    bool is_timed =
        task->model && (models_should_time(task->model, gpu->index + 1) || (is_long && !peek(&gpu->has_handed_in)));
    struct timing *timing = is_timed || gpu->runtime->trace ? timing_begin(stream) : NULL;
    if (first->count > 1)
        upload_pointers(first);
    task_warm_successors(task);
    if (!gpu_is_lost(gpu))
        gpu_did(gpu, gpu->driver->launch(gpu->device, stream->handle, run_flight, first, &first->code));
    if (timing) {
        timing->task = task;
        timing_end(stream, timing);
    }
    stamp last = flight_member(first, first->count - 1)->task->awaited;
    publish(&stream->issued, stamp_number(last));

    bool has_failed = gpu_is_lost(gpu) || (!gpu->driver->is_virtual && first->code);
    unsigned waiting = 0;
    for (int i = 0; !has_failed && i < first->count; i++)
        waiting += task_issued(&gpu->worker->agent, flight_member(first, i)->task, last);
    if (waiting > 1 || is_long || stamp_number(last) - peek(&stream->marked) >= LAUNCHES_PER_MARK)
        stream_mark(stream);
}

/* For a hint, which is done now; or a task that is cancelled, or has lost its input or its GPU. */
static void dismiss(struct gpu *gpu, struct task *task, heddle_status status)
{
    gpu_remove_reserved(gpu, task);
    gpu->call_count -= !!(task->flags & TASK_CALL);
    if (gpu_is_lost(gpu)) {
        gpu_turn_away(gpu, task, HEDDLE_DEVICE_LOST);
        return;
    }
    if (task->kernel->operation != OP_TASK)
        task_issued(&gpu->worker->agent, task, 0);
    task_end(&gpu->worker->agent, task, status, gpu->index);
}

/* Returns false if the task must wait for `awaited` after all. */
static bool issue(struct gpu *gpu, struct task *task)
{
    struct stream *stream = choose_stream(gpu, task);
    bool is_wanted = !gpu_is_lost(gpu) && !task_is_doomed(task);
    struct flight *first = NULL;

    lock_take(&gpu->runtime->residency);
    struct fetch fetch = is_wanted ? prepare(task, stream) : (struct fetch){0};
    bool must_wait = fetch.awaited && !fetch.status;
    if (is_wanted && !fetch.status && !must_wait && task->kernel->operation == OP_TASK && !gpu_is_lost(gpu) &&
        task_begin(task)) {
        first = board(NULL, task, stream);
        if (task_is_batchable(task, gpu))
            gather(first);
        commit(first);
    } else if (!must_wait) {
        reserve_free_scratch(task, gpu);
        reserve_unpin(task, gpu);
    }
    lock_give(&gpu->runtime->residency);
    if (must_wait)
        return false;

    gpu->stalled_until = 0;
    if (first)
        launch(gpu, first);
    else
        dismiss(gpu, task, fetch.status);
    agent_run(&gpu->worker->agent);
    return true;
}

bool gpu_issue_reserved(struct gpu *gpu)
{
    bool has_room = gpu->launch_count < LEAST_ISSUED || peek(&gpu->handing_out) ||
                    (gpu->launch_count < MOST_LAUNCHES && gpu_issued_seconds(gpu) < WINDOW_SECONDS);
    if (!has_room || gpu->issued_count >= FLIGHTS)
        return false;
    LIST_EACH (struct task, task, &gpu->reserved, node)
        if ((stamp_has_ended(gpu->runtime, task->awaited) || gpu_is_lost(gpu)) && issue(gpu, task))
            return true;
    return false;
}
