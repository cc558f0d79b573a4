/* A stager's threads: each claims a chunk's worth of the oldest copy, and packs or unpacks one while the device moves
 * the other. */
#include "core/device/timing.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#define CORE_BANDWIDTH 4.5e9 /* Nominal: one core's memcpy, with its calls of the driver. */

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* As much of the copy as fits a chunk, from `done` bytes in: whole planes, whole columns, or a stretch of one. */
static struct copy slice(const struct copy *copy, size_t done)
{
    size_t plane_bytes = copy->width * copy->columns, plane = done / plane_bytes;
    size_t column = done % plane_bytes / copy->width, offset = done % copy->width;
    struct copy part = copy_plane(copy, plane);
    part.from.address = (char *)part.from.address + column * copy->from.pitch + offset;
    part.to.address = (char *)part.to.address + column * copy->to.pitch + offset;
    part.width = least(copy->width - offset, CHUNK_BYTES);
    part.columns = part.width < copy->width ? 1 : least(CHUNK_BYTES / part.width, copy->columns - column);
    if (plane_bytes <= CHUNK_BYTES)
        part.further_planes = least(CHUNK_BYTES / plane_bytes - 1, copy->further_planes - plane);
    return part;
}

static void copy_on_host(const struct copy *copy)
{
    for (size_t plane = 0; plane <= copy->further_planes; plane++) {
        const struct copy flat = copy_plane(copy, plane);
        for (size_t column = 0; column < flat.columns; column++)
            memcpy((char *)flat.to.address + column * flat.to.pitch,
                   (char *)flat.from.address + column * flat.from.pitch, flat.width);
    }
}

/* A chunk's work. */
struct shift {
    struct staged_copy *of; /* NULL if there is none. */
    struct copy on_host;    /* Before the device's part going in, and after it coming out. */
};

static bool claim(struct stager *stager, struct shift *shift, struct copy *part)
{
    lock_take(&stager->lock);
    bool has_any = stager->claimed < atomic_load(&stager->stream->issued) && !gpu_is_lost(stager->stream->gpu);
    if (has_any) {
        struct staged_copy *staged = shift->of = &stager->copies[stager->claimed % STAGED_COPIES];
        if (staged->claimed == 0)
            staged->since = graph_observed_now(stager->stream->gpu->devices->graph);
        *part = slice(&staged->copy, staged->claimed);
        staged->claimed += copy_bytes(part);
        stager->claimed += staged->claimed == copy_bytes(&staged->copy);
        atomic_fetch_sub(&stager->backlog, copy_bytes(part));
    }
    lock_give(&stager->lock);
    return has_any;
}

static void start_shift(struct stager_thread *self, struct shift *shift, struct copy on_device, unsigned side)
{
    struct gpu *gpu = self->stager->stream->gpu;
    struct copy_end chunk = {.address = self->chunks + side * (size_t)CHUNK_BYTES,
                             .pitch = on_device.width,
                             .plane_pitch = on_device.width * on_device.columns};
    shift->on_host = on_device;
    if (on_device.to.device) {
        shift->on_host.to = on_device.from = chunk;
        copy_on_host(&shift->on_host);
    } else {
        on_device.to = shift->on_host.from = chunk;
    }
    copy_flatten(&on_device);
    if (gpu_did(gpu, gpu->driver->copy(gpu->device, self->stager->handle, &on_device)))
        gpu_did(gpu, gpu->driver->record(gpu->device, self->stager->handle, self->events[side]));
}

static void tell_observer(struct stager *stager, const struct staged_copy *staged)
{
    const struct gpu *gpu = stager->stream->gpu;
    struct graph *graph = gpu->devices->graph;
    struct timing timing = {.started_at = fmax(staged->since, stager->last_end),
                            .ended_at = graph_now(graph),
                            .stream = stager->stream,
                            .from = staged->copy.from.device ? gpu->index : HEDDLE_HOST,
                            .to = staged->copy.to.device ? gpu->index : HEDDLE_HOST,
                            .bytes = copy_bytes(&staged->copy)};
    stager->last_end = timing.ended_at;
    graph->observer->timed(graph->observer, &timing);
}

/* Copies end in their order, whichever thread is last with each. */
static void count_arrival(struct stager *stager, struct staged_copy *staged, size_t bytes)
{
    struct stream *stream = stager->stream;
    lock_take(&stager->lock);
    staged->arrived += bytes;
    uint64_t before = peek(&stream->polled), done = before;
    for (; done < stager->claimed; done++) {
        const struct staged_copy *oldest = &stager->copies[done % STAGED_COPIES];
        if (oldest->arrived < oldest->claimed)
            break;
        if (stream->gpu->devices->graph->observer)
            tell_observer(stager, oldest);
    }
    atomic_store(&stream->polled, done);
    lock_give(&stager->lock);
    if (done > before)
        gpu_notify(stream->gpu);
}

static void finish_shift(struct stager_thread *self, struct shift *shift, unsigned side)
{
    struct gpu *gpu = self->stager->stream->gpu;
    if (shift->of && !gpu_is_lost(gpu) && gpu_did(gpu, gpu->driver->synchronize(gpu->device, self->events[side]))) {
        if (shift->on_host.from.address == self->chunks + side * (size_t)CHUNK_BYTES)
            copy_on_host(&shift->on_host);
        count_arrival(self->stager, shift->of, copy_bytes(&shift->on_host));
    }
    shift->of = NULL;
}

double stager_bandwidth(const struct gpu *gpu)
{
    return CORE_BANDWIDTH * (1 + fmin(fmax(devices_idle_cores(gpu->devices), 0), peek(&gpu->spare_chunks.count)));
}

static void ring(atomic_uint *bell, int count)
{
    atomic_fetch_add(bell, 1);
    futex_wake(bell, count);
}

static bool start_thread(struct stager *stager);

/* Pinning a pair holds up the GPU for about as long as a thread takes to stage it. The sum of that and of the copying
 * is least with as many pairs as the square root of those that are staged. */
static int chunks_worth_pinning(const struct gpu *gpu)
{
    return (int)fmin(sqrt((double)peek(&gpu->spare_chunks.staged) / (2 * CHUNK_BYTES)), STAGER_THREADS - 1);
}

/* One for each two chunks that wait, and for each core that is idle. */
static void call_helpers(struct stager *stager)
{
    struct devices *devices = stager->stream->gpu->devices;
    int working = peek(&stager->working), idle = devices_idle_cores(devices) - peek(&devices->helpers);
    int wanted = (int)least(peek(&stager->backlog) / (2 * (size_t)CHUNK_BYTES), (size_t)STAGER_THREADS);
    idle = (int)fmin(idle, 1 + chunks_worth_pinning(stager->stream->gpu) - working);
    wanted = wanted < idle ? wanted : idle;
    if (wanted <= 0)
        return;
    ring(&stager->helpers_bell, wanted);
    if (stager->thread_count < working + wanted)
        start_thread(stager);
}

static void work(struct stager_thread *self)
{
    struct stager *stager = self->stager;
    struct devices *devices = stager->stream->gpu->devices;
    bool is_helper = self != stager->threads;
    struct shift shifts[2] = {0};
    unsigned side = 0;
    atomic_fetch_add(&stager->working, 1);
    atomic_fetch_add(&devices->helpers, is_helper);
    for (struct copy part;
         !(is_helper && peek(&devices->helpers) > devices_idle_cores(devices)) && claim(stager, &shifts[side], &part);
         side ^= 1) {
        if (!is_helper)
            call_helpers(stager);
        start_shift(self, &shifts[side], part, side);
        finish_shift(self, &shifts[side ^ 1], side ^ 1);
    }
    finish_shift(self, &shifts[side ^ 1], side ^ 1);
    atomic_fetch_sub(&devices->helpers, is_helper);
    atomic_fetch_sub(&stager->working, 1);
}

static bool create_events(struct stager_thread *self)
{
    struct gpu *gpu = self->stager->stream->gpu;
    return gpu_did(gpu, gpu->driver->event_create(gpu->device, false, &self->events[0])) &&
           gpu_did(gpu, gpu->driver->event_create(gpu->device, false, &self->events[1]));
}

/* Returns its index, or -1. */
static int borrow_chunks(struct gpu *gpu)
{
    struct spare_chunks *spare = &gpu->spare_chunks;
    for (unsigned pairs = atomic_load(&spare->free); pairs;)
        if (atomic_compare_exchange_weak(&spare->free, &pairs, pairs & (pairs - 1)))
            return __builtin_ctz(pairs);
    for (int count = atomic_load(&spare->count); count < chunks_worth_pinning(gpu);)
        if (atomic_compare_exchange_weak(&spare->count, &count, count + 1))
            return pinned_open(&spare->pairs[count], gpu, 2 * (size_t)CHUNK_BYTES) ? count : -1;
    return -1;
}

static void help(struct stager_thread *self)
{
    struct gpu *gpu = self->stager->stream->gpu;
    int pair = borrow_chunks(gpu);
    if (pair < 0)
        return;
    self->chunks = gpu->spare_chunks.pairs[pair].memory;
    work(self);
    atomic_fetch_or(&gpu->spare_chunks.free, 1U << pair);
}

static void *thread_main(void *argument)
{
    struct stager_thread *self = argument;
    struct stager *stager = self->stager;
    struct gpu *gpu = stager->stream->gpu;
    bool is_helper = self != stager->threads;
    atomic_uint *bell = is_helper ? &stager->helpers_bell : &stager->bell;
    topology_bind(gpu->devices->topology, &gpu->place, 1, true);
    if (!gpu_did(gpu, gpu->driver->adopt_thread(gpu->device)) || (is_helper && !create_events(self)))
        return NULL;
    for (unsigned rung; rung = atomic_load(bell), !atomic_load(&stager->is_stopping); futex_sleep(bell, rung, -1))
        (is_helper ? help : work)(self);
    return NULL;
}

static bool start_thread(struct stager *stager)
{
    struct stager_thread *next = &stager->threads[stager->thread_count];
    next->stager = stager;
    bool has_started = thread_start(&next->thread, thread_main, next, "heddle stager");
    stager->thread_count += has_started;
    return has_started;
}

bool stager_open(struct stager *stager, struct stream *stream)
{
    struct gpu *gpu = stream->gpu;
    stager->stream = stream;
    stager->lock.rank = RANK_STAGER;
    stager->threads[0].stager = stager;
    if (!gpu_did(gpu, gpu->driver->stream_create(gpu->device, &stager->handle)) ||
        !pinned_open(&stager->pinned, gpu, 2 * (size_t)CHUNK_BYTES))
        return false;
    stager->threads[0].chunks = stager->pinned.memory;
    return create_events(&stager->threads[0]);
}

bool stager_start(struct stager *stager)
{
    return stager->has_started = start_thread(stager);
}

void stager_await_rest(struct stager *stager)
{
    while (atomic_load(&stager->working) > 0)
        sched_yield();
}

void stager_close(struct stager *stager)
{
    if (!stager->stream)
        return;
    struct gpu *gpu = stager->stream->gpu;
    atomic_store(&stager->is_stopping, true);
    ring(&stager->bell, 1);
    ring(&stager->helpers_bell, INT_MAX);
    for (int i = 0; i == 0 ? stager->has_started : i < stager->thread_count; i++)
        pthread_join(stager->threads[i].thread, NULL);
    for (struct stager_thread *thread = stager->threads; thread < stager->threads + STAGER_THREADS; thread++)
        for (int i = 0; i < 2; i++)
            if (thread->events[i])
                gpu->driver->event_destroy(gpu->device, thread->events[i]);
    pinned_close(&stager->pinned, gpu);
    if (stager->handle)
        gpu->driver->stream_destroy(gpu->device, stager->handle);
}

position stager_is_full(const struct stager *stager)
{
    uint64_t issued = peek(&stager->stream->issued), done = atomic_load(&stager->stream->polled);
    bool is_full = issued - done >= STAGED_COPIES && !gpu_is_lost(stager->stream->gpu);
    return is_full ? stream_position(stager->stream, issued - STAGED_COPIES / 2) : 0;
}

uint64_t stager_enqueue(struct stager *stager, const struct copy *copy)
{
    if (!gpu_is_lost(stager->stream->gpu))
        stager->copies[peek(&stager->stream->issued) % STAGED_COPIES] = (struct staged_copy){.copy = *copy};
    atomic_fetch_add(&stager->backlog, copy_bytes(copy));
    atomic_fetch_add(&stager->stream->gpu->spare_chunks.staged, copy_bytes(copy));
    uint64_t number = stream_tick(stager->stream);
    ring(&stager->bell, 1);
    return number;
}
