/* Builds a job's views in the worker's memory, and answers the kernel function's questions. */
#include "core/workers/job.h"

#include "core/data/reduction.h"
#include "core/graph/wait.h"

#include <heddle/cuda.h>
#include <stdlib.h>

struct heddle_job {
    const heddle_kernel *kernel;
    heddle_worker *worker;
    struct flight *flight; /* In a CUDA function only. */
    const heddle_view *views;
    size_t view_count;
    const void *params;
    void *scratch, *state;
    bool has_verdict;
};

struct stream_state {
    const heddle_cuda_state *kind;
    const struct stream *stream;
    void *state;
    struct stream_state *next;
};

/* What a CUDA function is given to return when Heddle could not do what it asked: CUDA's own codes. */
enum { CODE_INVALID = 1, CODE_NO_MEMORY = 2, CODE_UNKNOWN = 999 };

static int find_state(heddle_job *job)
{
    const heddle_cuda_state *kind = job->kernel->desc.cuda_state;
    struct gpu *gpu = job->worker->gpu;
    struct stream_state *entry = gpu->states;
    while (entry && (entry->kind != kind || entry->stream != job->flight->stream))
        entry = entry->next;
    if (!entry) {
        if (!(entry = malloc(sizeof *entry)))
            return CODE_NO_MEMORY;
        *entry = (struct stream_state){.kind = kind, .stream = job->flight->stream, .next = gpu->states};
        int code = kind->create(heddle_cuda_stream(job), &entry->state);
        if (code) {
            free(entry);
            return code;
        }
        gpu->states = entry;
    }
    job->state = entry->state;
    return 0;
}

void job_states_destroy(struct gpu *gpu)
{
    while (gpu->states) {
        struct stream_state *entry = gpu->states;
        gpu->states = entry->next;
        if (entry->kind->destroy)
            entry->kind->destroy(entry->state);
        free(entry);
    }
}

static int call(heddle_job *job)
{
    if (!job->flight)
        return job->kernel->desc.cpu(job);
    int code = job->kernel->desc.cuda_state ? find_state(job) : 0;
    return code ? code : job->kernel->desc.cuda(job);
}

static heddle_view view_of(const struct access *access, const heddle_worker *worker)
{
    const struct data *data = access_target(access, worker);
    heddle_view view = data_host_view(data);
    if (worker->gpu && !(access->mode & MODE_ON_HOST)) {
        const struct block *block = data->blocks[worker->gpu_index];
        view.ptr = block ? block->address : NULL;
        view.stride = view.rows;
    }
    return view;
}

int job_run(const struct task *task, heddle_worker *worker, struct flight *flight)
{
    if (flight && worker->gpu->driver->is_virtual) { /* This is the driver's thread, and the function the CPU's. */
        is_inside_task = true;
        flight = NULL;
    }
    heddle_view views[task->access_count + 1];
    for (size_t i = 0; i < task->access_count; i++) {
        views[i] = view_of(&task->accesses[i], worker);
        if (!task->accesses[i].needs_identity)
            continue;
        int code = call(&(heddle_job){.kernel = access_target(&task->accesses[i], worker)->identity,
                                      .worker = worker,
                                      .flight = flight,
                                      .views = &views[i],
                                      .view_count = 1});
        if (code)
            return code;
    }
    heddle_job job = {.kernel = task->kernel,
                      .worker = worker,
                      .flight = flight,
                      .views = views,
                      .view_count = task->access_count,
                      .params = task_params(task)};
    if (task_scratch(task))
        job.scratch = worker->gpu ? task_extras(task)->scratch_block->address : worker->scratch;
    return call(&job);
}

const heddle_view *heddle_arg(const heddle_job *job, size_t index)
{
    return index < job->view_count ? &job->views[index] : NULL;
}

size_t heddle_arg_count(const heddle_job *job)
{
    return job->view_count;
}

const void *heddle_params(const heddle_job *job)
{
    return job->params;
}

void *heddle_scratch(const heddle_job *job)
{
    return job->scratch;
}

int heddle_job_gpu(const heddle_job *job)
{
    return job->worker->gpu_index;
}

heddle_worker *heddle_job_worker(const heddle_job *job)
{
    return job->worker;
}

void *heddle_job_context(const heddle_job *job)
{
    return job->kernel->desc.context;
}

heddle_stream heddle_cuda_stream(const heddle_job *job)
{
    return job->flight ? (heddle_stream)job->flight->stream->handle : NULL;
}

void *heddle_cuda_stream_state(const heddle_job *job)
{
    return job->state;
}

int heddle_cuda_fail_if(heddle_job *job, const int *code)
{
    if (!job->flight || !code || job->has_verdict)
        return fail(CODE_INVALID, "heddle_cuda_fail_if() needs a device pointer, and works once in a CUDA function");
    job->has_verdict = true;
    struct gpu *gpu = job->worker->gpu;
    struct copy copy = {.from = {gpu->device, (void *)code, sizeof *code},
                        .to = {NULL, job->flight->verdict, sizeof *code},
                        .width = sizeof *code,
                        .columns = 1};
    /* A refusal may only mean a bad pointer. If the device has faulted, the next event will tell. */
    return gpu->driver->copy(gpu->device, job->flight->stream->handle, &copy) == DRIVER_OK ? 0 : CODE_UNKNOWN;
}
