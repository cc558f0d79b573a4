/* The stager's thread: cuts each copy into chunks, and packs or unpacks one while the device moves the other. */
#include "core/gpu/gpu.h"
#include "core/trace/trace.h"

#include <string.h>

enum { CHUNK_BYTES = STAGER_BYTES / 2 };

/* As much of the copy as fits a chunk, from `done` bytes in: whole columns, or a stretch of one. */
static struct copy slice(const struct copy *copy, size_t done)
{
    size_t column = done / copy->width, offset = done % copy->width;
    struct copy part = *copy;
    part.from.address = (char *)copy->from.address + column * copy->from.pitch + offset;
    part.to.address = (char *)copy->to.address + column * copy->to.pitch + offset;
    part.width = copy->width - offset < CHUNK_BYTES ? copy->width - offset : CHUNK_BYTES;
    part.columns = part.width < copy->width ? 1 : CHUNK_BYTES / part.width;
    part.columns = part.columns < copy->columns - column ? part.columns : copy->columns - column;
    return part;
}

static void copy_on_host(const struct copy *copy)
{
    for (size_t column = 0; column < copy->columns; column++)
        memcpy((char *)copy->to.address + column * copy->to.pitch,
               (char *)copy->from.address + column * copy->from.pitch, copy->width);
}

/* A chunk's work: `unpack` is left to do on the host once its event has happened. */
struct turn {
    bool is_in_use;
    struct copy unpack;
};

static bool finish_turn(struct stager *stager, struct turn *turn, unsigned side)
{
    struct gpu *gpu = stager->stream->gpu;
    if (turn->is_in_use && !gpu_did(gpu, gpu->driver->synchronize(gpu->device, stager->events[side])))
        return false;
    copy_on_host(&turn->unpack);
    *turn = (struct turn){0};
    return true;
}

static bool run_copy(struct stager *stager, const struct copy *copy)
{
    struct gpu *gpu = stager->stream->gpu;
    struct turn turns[2] = {0};
    unsigned side = 0;
    for (size_t done = 0; done < copy->width * copy->columns; side ^= 1) {
        if (!finish_turn(stager, &turns[side], side))
            return false;
        struct copy on_device = slice(copy, done), on_host = on_device;
        struct copy_end chunk = {.address = stager->chunks + side * (size_t)CHUNK_BYTES, .pitch = on_device.width};
        if (copy->to.device) {
            on_host.to = on_device.from = chunk;
            copy_on_host(&on_host);
        } else {
            on_device.to = on_host.from = chunk;
            turns[side].unpack = on_host;
        }
        if (!gpu_did(gpu, gpu->driver->copy(gpu->device, stager->handle, &on_device)) ||
            !gpu_did(gpu, gpu->driver->record(gpu->device, stager->handle, stager->events[side])))
            return false;
        turns[side].is_in_use = true;
        done += on_device.width * on_device.columns;
    }
    return finish_turn(stager, &turns[side], side) && finish_turn(stager, &turns[side ^ 1], side ^ 1);
}

static void *stager_main(void *argument)
{
    struct stager *stager = argument;
    struct stream *stream = stager->stream;
    struct gpu *gpu = stream->gpu;
    topology_bind(gpu->runtime->topology, gpu->worker->seat, true);
    gpu_did(gpu, gpu->driver->adopt_thread(gpu->device));
    for (unsigned bell; bell = atomic_load(&stager->bell), !atomic_load(&stager->is_stopping);) {
        uint64_t done = peek(&stream->polled);
        if (done == atomic_load(&stream->issued) || gpu_is_lost(gpu)) {
            futex_sleep(&stager->bell, bell, -1);
            continue;
        }
        lock_take(&stager->busy);
        const struct copy *copy = &stager->copies[done % STAGED_COPIES];
        double since = runtime_now(gpu->runtime);
        if (!gpu_is_lost(gpu) && run_copy(stager, copy)) {
            if (gpu->runtime->trace)
                trace_staged(stream, copy->width * copy->columns, since);
            atomic_store(&stream->polled, done + 1);
        }
        lock_give(&stager->busy);
        worker_nudge(gpu->worker);
    }
    return NULL;
}

bool stager_open(struct stager *stager, struct stream *stream, char *chunks)
{
    struct gpu *gpu = stream->gpu;
    stager->stream = stream;
    stager->chunks = chunks;
    return gpu_did(gpu, gpu->driver->stream_create(gpu->device, &stager->handle)) &&
           gpu_did(gpu, gpu->driver->event_create(gpu->device, false, &stager->events[0])) &&
           gpu_did(gpu, gpu->driver->event_create(gpu->device, false, &stager->events[1]));
}

static void ring(struct stager *stager)
{
    atomic_fetch_add(&stager->bell, 1);
    futex_wake(&stager->bell, 1);
}

void stager_close(struct stager *stager)
{
    if (!stager->stream)
        return;
    struct gpu *gpu = stager->stream->gpu;
    if (stager->has_thread) {
        atomic_store(&stager->is_stopping, true);
        ring(stager);
        pthread_join(stager->thread, NULL);
    }
    gpu->driver->drain(gpu->device);
    for (int i = 0; i < 2; i++)
        if (stager->events[i])
            gpu->driver->event_destroy(gpu->device, stager->events[i]);
    if (stager->handle)
        gpu->driver->stream_destroy(gpu->device, stager->handle);
}

bool stager_start(struct stager *stager)
{
    return stager->has_thread = thread_start(&stager->thread, stager_main, stager, "heddle stager");
}

stamp stager_is_full(const struct stager *stager)
{
    uint64_t issued = peek(&stager->stream->issued), done = atomic_load(&stager->stream->polled);
    bool is_full = issued - done >= STAGED_COPIES && !gpu_is_lost(stager->stream->gpu);
    return is_full ? stream_stamp(stager->stream, issued - STAGED_COPIES / 2) : 0;
}

uint64_t stager_enqueue(struct stager *stager, const struct copy *copy)
{
    if (!gpu_is_lost(stager->stream->gpu))
        stager->copies[peek(&stager->stream->issued) % STAGED_COPIES] = *copy;
    uint64_t number = stream_tick(stager->stream);
    ring(stager);
    return number;
}
