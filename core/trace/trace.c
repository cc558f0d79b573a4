/* Opens a trace, and at the end of the run completes it with the machine and the costs. */
#include "core/memory/transfer.h"
#include "core/models/models.h"
#include "core/trace/file.h"
#include "core/trace/recorder.h"
#include "core/trace/text.h"

#include <stdlib.h>
#include <string.h>

bool trace_keep(struct trace *trace, bool is_kept)
{
    if (!is_kept && atomic_fetch_add(&trace->lost, 1) == 0)
        warning_add(&trace->runtime->failures,
                    "the host has no memory left for the trace, which will be incomplete; trace a shorter run");
    return is_kept;
}

/* At the start, so that a trace that has used up the memory can still be written. */
static bool describe_machine(heddle_runtime *runtime, struct recording *recording)
{
    recording->cpu_count = runtime->cpu_count;
    recording->gpu_count = runtime->gpu_count;
    recording->pending_window = runtime->config.pending_window;
    for (int i = 0; i < runtime_worker_count(runtime); i++) {
        heddle_worker_info info;
        heddle_worker_describe(&runtime->workers[i], &info);
        struct recorded_worker worker = {NULL,        info.gpu + 1, info.sm,        info.speed,
                                         info.memory, info.budget,  info.is_virtual};
        if (!ARRAY_ADD(recording->workers, worker) ||
            !(recording->workers.items[i].model = text_copy(info.model, strlen(info.model))))
            return false;
    }
    for (int from = 0; from <= runtime->gpu_count; from++)
        for (int to = !from; to <= runtime->gpu_count; to++)
            if (!ARRAY_ADD(recording->links, (struct recorded_link){.from = from, .to = to}))
                return false;
    const char *sched = runtime->chosen_policy->name ? runtime->chosen_policy->name : "";
    return (recording->sched = text_copy(sched, strlen(sched)));
}

heddle_status trace_open(heddle_runtime *runtime, const char *path)
{
    size_t size = sizeof(struct trace) + (size_t)runtime_worker_count(runtime) * sizeof(struct run_log);
    struct trace *trace = aligned_alloc(CACHE_LINE, size);
    if (!trace)
        return fail_no_memory("the trace");
    runtime->trace = memset(trace, 0, size);
    trace->runtime = runtime;
    if (!describe_machine(runtime, &trace->recording))
        return fail_no_memory("the trace");
    poke(&runtime->times_tasks, true);
    return trace_file_check(path, &trace->path);
}

static void predict_costs(struct trace *trace)
{
    for (int i = 0; i < trace->recording.steps.count; i++) {
        const struct step *step = &trace->recording.steps.items[i];
        for (uint32_t device = 0; device < step->costs.count; device++) {
            float *cost = &trace->recording.costs.items[step->costs.first + device];
            if (*cost < 0 && step->fits >> device & 1)
                *cost = (float)models_predict(trace->keys.items[i].model, (int)device, step->work);
        }
    }
}

heddle_status trace_write(heddle_runtime *runtime)
{
    struct trace *trace = runtime->trace;
    struct recording *recording = &trace->recording;
    lock_take(&trace->lock); /* A copy that nothing needs may still be ending. */
    recording->duration = runtime_now(runtime);
    recording->lost = peek(&trace->lost);
    ARRAY_EACH (struct recorded_link, link, recording->links) {
        heddle_link_info info = link_describe(runtime, link->from - 1, link->to - 1);
        *link = (struct recorded_link){link->from,       link->to,    info.latency, info.bandwidth,
                                       info.is_measured, info.copies, info.bytes};
    }
    trace_merge_work(trace);
    predict_costs(trace);
    heddle_status status = trace_file_write(trace->path, recording);
    lock_give(&trace->lock);
    return status;
}

void trace_close(heddle_runtime *runtime)
{
    struct trace *trace = runtime->trace;
    if (!trace)
        return;
    recording_free(&trace->recording);
    free(trace->keys.items);
    free(trace->mishaps.items);
    free(trace->path);
    free(trace);
}
