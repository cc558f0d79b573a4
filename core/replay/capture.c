/* Runs a whole graph as one task on a GPU: directly the first time, and from then on as a CUDA graph.
 *
 * Its kernels go on streams that only graphs use, with per-stream states of their own. All graphs are issued on one
 * compute stream, so no two use those states at once. */
#include "core/memory/lodging.h"
#include "core/replay/graph.h"
#include "core/replay/replay.h"
#include "core/workers/job.h"

#include <stdlib.h>

struct run {
    struct gpu *gpu;
    struct control *control;
    const struct version *version;
    struct capture *capture;
    struct driver_event **events; /* One for each call that is awaited, and a last one for forks and joins. */
    bool has_verdicts;
};

static int run_call(struct run *run, int index)
{
    const struct call *call = &run->version->graph->calls.items[index];
    struct job_site site = {
        .worker = run->gpu->worker, .stream = run->gpu->graph_streams[call->lane], .call = index + 1};
    const char *params = call->desc.params_size ? run->version->params + call->params_offset : NULL;
    int code = job_call(&site, call->desc.kernel, call->accesses, call->desc.arg_count, params);
    run->has_verdicts |= site.has_verdict;
    run->control->culprit = code ? call->desc.kernel : NULL;
    return code;
}

/* Where the loop's condition is on the GPU; NULL if this is no loop, or the graph knows it only by another handle. */
static const int *find_condition(const struct run *run)
{
    const struct graph *graph = run->version->graph;
    for (int i = 0; i < graph->handles.count; i++)
        if (graph->handles.items[i] == run->control->call.condition)
            return data_gpu_view(graph->accesses[i].data, run->gpu->index).ptr;
    return NULL;
}

static int run_virtually(struct run *run)
{
    const int *condition = find_condition(run);
    int code = 0;
    do
        for (int i = 0; !code && i < run->version->graph->calls.count; i++)
            code = run_call(run, i);
    while (!code && condition && *condition);
    return code;
}

static bool provide_events(struct run *run)
{
    if (!run->events)
        run->events = calloc((size_t)run->version->graph->calls.count + 1, sizeof(struct driver_event *));
    return run->events;
}

static bool record(struct run *run, struct driver_stream *stream, int index)
{
    const struct gpu *gpu = run->gpu;
    return (run->events[index] || gpu->driver->event_create(gpu->device, false, &run->events[index]) == DRIVER_OK) &&
           gpu->driver->record(gpu->device, stream, run->events[index]) == DRIVER_OK;
}

static bool follow(struct run *run, struct driver_stream *stream, struct driver_stream *leader)
{
    int spare = run->version->graph->calls.count;
    return record(run, leader, spare) &&
           run->gpu->driver->wait(run->gpu->device, stream, run->events[spare]) == DRIVER_OK;
}

/* From the first graph stream, and back to it. `is_ordered` becomes false if the driver refuses an event. */
static int enqueue_calls(struct run *run, bool *is_ordered)
{
    const struct graph *graph = run->version->graph;
    const struct gpu *gpu = run->gpu;
    struct driver_stream *const *streams = gpu->graph_streams;
    int code = 0;
    for (int lane = 1; lane < graph->lane_count; lane++)
        *is_ordered &= follow(run, streams[lane], streams[0]);
    for (int i = 0; !code && *is_ordered && i < graph->calls.count; i++) {
        const struct call *call = &graph->calls.items[i];
        for (int lane = 0; lane < graph->lane_count; lane++)
            if (call->waits[lane] >= 0)
                *is_ordered &=
                    gpu->driver->wait(gpu->device, streams[call->lane], run->events[call->waits[lane]]) == DRIVER_OK;
        code = *is_ordered ? run_call(run, i) : 0;
        *is_ordered &= !call->is_awaited || record(run, streams[call->lane], i);
    }
    for (int lane = 1; lane < graph->lane_count; lane++)
        *is_ordered &= follow(run, streams[0], streams[lane]);
    return code;
}

static int run_directly(struct run *run, struct driver_stream *stream)
{
    if (!provide_events(run))
        return CODE_NO_MEMORY;
    bool is_ordered = follow(run, run->gpu->graph_streams[0], stream);
    int code = enqueue_calls(run, &is_ordered);
    if (!follow(run, stream, run->gpu->graph_streams[0]) || !is_ordered)
        gpu_lose(run->gpu);
    run->capture->has_run |= code == 0;
    return code;
}

/* Returns whether what was captured is still what is wanted, and notes what is. */
static bool is_current(struct run *run, const int *condition)
{
    const struct graph *graph = run->version->graph;
    struct capture *capture = run->capture;
    bool is_same = capture->executable && capture->serial == run->version->serial && capture->condition == condition;
    for (int i = 0; i < graph->handles.count; i++) {
        heddle_view view = data_gpu_view(graph->accesses[i].data, run->gpu->index);
        is_same &= capture->views[i].ptr == view.ptr && capture->views[i].stride == view.stride;
        capture->views[i] = view;
    }
    capture->serial = run->version->serial;
    capture->condition = condition;
    return is_same;
}

static void drop_executable(struct capture *capture, const struct gpu *gpu)
{
    if (capture->executable)
        gpu->driver->graphs->destroy(gpu->device, capture->executable);
    capture->executable = NULL;
}

static bool recapture(struct run *run, const int *condition)
{
    const struct gpu *gpu = run->gpu;
    struct capture *capture = run->capture;
    bool is_ordered = true;
    if (provide_events(run) && gpu->driver->graphs->begin(gpu->device, gpu->graph_streams[0])) {
        bool is_whole = enqueue_calls(run, &is_ordered) == 0 && is_ordered;
        capture->has_verdicts = run->has_verdicts;
        if (gpu->driver->graphs->end(gpu->device, gpu->graph_streams[0], condition,
                                     is_whole ? &capture->executable : NULL))
            return true;
    }
    drop_executable(capture, gpu);
    return false;
}

/* Returns false if the graph must be run directly. */
static bool launch_captured(struct run *run, struct driver_stream *stream)
{
    struct capture *capture = run->capture;
    if (!capture->has_run || capture->is_refused)
        return false;
    /* A loop's body may hold what a graph can and a conditional node cannot. The host then does the looping. */
    const int *condition = capture->is_loop_refused ? NULL : find_condition(run);
    if (!is_current(run, condition) && !recapture(run, condition)) {
        *(condition ? &capture->is_loop_refused : &capture->is_refused) = true;
        return false;
    }
    run->has_verdicts = capture->has_verdicts;
    gpu_did(run->gpu, run->gpu->driver->graphs->launch(run->gpu->device, stream, capture->executable));
    return true;
}

static int run_on_card(struct run *run, struct flight *flight)
{
    const struct graph *graph = run->version->graph;
    struct gpu *gpu = run->gpu;
    for (int lane = 0; lane < graph->lane_count; lane++)
        if (!gpu->graph_streams[lane] &&
            !gpu_did(gpu, gpu->driver->stream_create(gpu->device, &gpu->graph_streams[lane])))
            return 0;
    if (!run->capture->views && !(run->capture->views = calloc((size_t)graph->handles.count + 1, sizeof(heddle_view))))
        return CODE_NO_MEMORY;

    int code = launch_captured(run, flight->stream->handle) ? 0 : run_directly(run, flight->stream->handle);
    if (run->has_verdicts)
        gpu_did(gpu, gpu->driver->graphs->take_failure(gpu->device, flight->stream->handle, flight->verdict));
    for (int i = 0; run->events && i <= graph->calls.count; i++)
        if (run->events[i])
            gpu->driver->event_destroy(gpu->device, run->events[i]);
    free(run->events);
    return code;
}

int graph_run(struct flight *flight)
{
    struct control *control = task_control(flight->task);
    struct run run = {.gpu = flight->stream->gpu, .control = control, .version = control->call.bodies[0]};
    run.capture = &run.version->graph->captures[run.gpu->index];
    return run.gpu->driver->is_virtual ? run_virtually(&run) : run_on_card(&run, flight);
}

void graph_blame(const struct flight *flight)
{
    struct control *control = task_control(flight->task);
    if (!flight->code && flight->verdict[1] > 0)
        control->culprit = control->call.bodies[0]->graph->calls.items[flight->verdict[1] - 1].desc.kernel;
}

const heddle_kernel *graph_culprit(const struct task *task)
{
    return task_control(task)->culprit ? task_control(task)->culprit : task->kernel;
}

void captures_destroy(struct graph *graph)
{
    for (int i = 0; graph->captures && i < graph->slot.runtime->gpu_count; i++) {
        drop_executable(&graph->captures[i], &graph->slot.runtime->gpus[i]);
        free(graph->captures[i].views);
    }
    free(graph->captures);
}
