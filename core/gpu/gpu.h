/* One logical GPU, whatever its driver: its streams, its memory, and the work that is on it. */
#ifndef CORE_GPU_GPU_H
#define CORE_GPU_GPU_H

#include "core/gpu/stager.h"
#include "core/memory/pool.h"
#include "core/workers/worker.h"

enum { FLIGHTS = 256, RECENT_ENDS = 8 };

/* A task on a compute stream. Each stream has a ring of them, by the task's number there. */
struct flight {
    struct task *task;
    struct stream *stream;
    device_set risks;       /* GPUs that some input was still on its way from. */
    int code;               /* What its function returned. */
    int *verdict;           /* Pinned: where heddle_cuda_fail_if() has the device's int copied. */
    _Atomic double ends_at; /* Predicted, for policies. */
};

struct gpu {
    /* Fixed once started. */
    heddle_runtime *runtime;
    heddle_worker *worker;
    const struct driver *driver;
    struct driver_device *device;
    int index;
    struct card card;
    char identity[64];
    device_set peers; /* That it copies from directly. */
    char *pinned;     /* The stagers' chunks, then the verdicts. */
    bool is_pinned;

    /* Any thread may find that it is lost; its worker then gives up what was on it. */
    atomic_bool is_lost;
    atomic_uint_least64_t evictions;

    struct stream streams[LANES];
    struct stager stagers[2]; /* In, and out. */
    struct pool pool;         /* Under the residency lock. */

    /* Its worker only. */
    bool is_abandoned, has_news;
    struct task *stalled; /* Waits for memory. */
    double stalled_until;
    struct list reserved; /* Have their memory, and wait for copies or for room in the window; best first. */
    int reserved_count, issued_count, issued_since_poll;
    double reserved_seconds, issued_seconds[COMPUTE_STREAMS], busy_until;
    uint64_t retired[COMPUTE_STREAMS];
    struct flight flights[COMPUTE_STREAMS][FLIGHTS];
    struct stream_state *states;
    struct driver_event *base_event;
    double base_time, recent_ends[RECENT_ENDS];
    unsigned recent_end_count;
};

static inline bool gpu_is_lost(const struct gpu *gpu)
{
    return atomic_load(&gpu->is_lost);
}

void gpu_lose(struct gpu *gpu);

/* Whether a driver call succeeded. If not, the GPU is lost. */
static inline bool gpu_did(struct gpu *gpu, enum driver_status status)
{
    if (status != DRIVER_OK)
        gpu_lose(gpu);
    return status == DRIVER_OK;
}

static inline struct stream *stamp_stream(const heddle_runtime *runtime, stamp at)
{
    return &runtime->gpus[stamp_gpu(at)].streams[stamp_lane(at)];
}

static inline bool stamp_has_ended(const heddle_runtime *runtime, stamp at)
{
    return !at || atomic_load(&stamp_stream(runtime, at)->ended) >= stamp_number(at);
}

/* Whether the work was lost with its GPU. Once stamp_has_ended(), the answer is final. */
static inline bool stamp_has_failed(const heddle_runtime *runtime, stamp at)
{
    return at && stamp_number(at) > atomic_load(&stamp_stream(runtime, at)->trusted);
}

static inline struct flight *gpu_flight(struct gpu *gpu, stamp at)
{
    return &gpu->flights[stamp_lane(at)][stamp_number(at) % FLIGHTS];
}

bool gpu_is_busy(const struct gpu *gpu);

static inline bool gpu_has_work_outstanding(const struct gpu *gpu)
{
    return gpu->stalled || gpu->reserved_count > 0 || gpu_is_busy(gpu);
}

/* The GPU's worker, once it is lost: waits until nothing on it can touch memory, and ends every stamp on it. */
void gpu_abandon(struct gpu *gpu, struct agent *agent);

/* Opens every usable GPU that the configuration asks for, and warns of the others. */
heddle_status gpus_open(heddle_runtime *runtime, const heddle_config *config);

/* Once the workers have stopped: stopping leaves no work on any GPU, and closing frees them. */
void gpus_stop(heddle_runtime *runtime);
void gpus_close(heddle_runtime *runtime);

/* The set, without the GPUs whose budget is less than `bytes`. */
static inline device_set gpus_with_room(const heddle_runtime *runtime, device_set set, size_t bytes)
{
    for (int gpu = 0; set >> (gpu + 1) && gpu < runtime->gpu_count; gpu++)
        if (runtime->gpus[gpu].pool.budget < bytes)
            set &= ~device_bit(gpu);
    return set;
}

/* HEDDLE_INVALID unless it is a GPU's index or HEDDLE_HOST. */
heddle_status gpus_check_index(const heddle_runtime *runtime, int gpu);

/* Which GPU is lost, and why. The text is the calling thread's, until it asks again. */
const char *gpus_first_loss(heddle_runtime *runtime);

#endif
