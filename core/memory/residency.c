/* Keeps track of valid copies: readers share them, and a writer invalidates all but its own. */
#include "core/memory/residency.h"

#include "core/data/reduction.h"
#include "core/memory/host.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared. */
#define EACH_ACCESS(access, task)                                                                                      \
    for (const struct access *access = (task)->accesses; access < (task)->accesses + (task)->access_count; access++)   \
        if (!access->is_repeat)
#define EACH_COVER(cover, data) for (struct cover *cover = (data)->covers; cover; cover = cover->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static void await(struct fetch *fetch, const heddle_runtime *runtime, stamp at)
{
    if (!stamp_has_ended(runtime, at))
        fetch->awaited = at;
}

/* For a stamp that a transfer returned: even if it has ended since, the transfer must be tried again. */
static void retry_after(struct fetch *fetch, stamp at)
{
    fetch->awaited = at ? at : fetch->awaited;
}

static bool host_has(const heddle_runtime *runtime, const struct piece *piece)
{
    return piece->is_on_host && !stamp_has_failed(runtime, piece->written);
}

static bool gpu_has(const heddle_runtime *runtime, const struct cover *cover, int gpu)
{
    return cover->valid & atomic_load(&runtime->alive) & device_bit(gpu) &&
           !stamp_has_failed(runtime, cover->risk[gpu]);
}

/* Whether there is anything to copy. */
static bool has_contents(const struct piece *piece, const struct buffer *buffer)
{
    return buffer->bytes > 0 && !piece->is_discarded && (!piece->is_on_host || peek(&buffer->base));
}

struct source {
    struct replica replica; /* Its `gpu` is NULL for the host. */
    double seconds;         /* INFINITY if there is no source. */
    stamp awaited;          /* If so: a copy that may yet become one. */
};

/* The cheapest holder. One whose own copy is still at risk is passed over, so that risk is never inherited. */
static struct source find_source(heddle_runtime *runtime, const struct cover *wanted, int to)
{
    struct piece *piece = wanted->piece;
    struct buffer *buffer = wanted->data->buffer;
    size_t bytes = box_bytes(&piece->place.box, buffer);
    struct source best = {.seconds = INFINITY};
    if (to != HEDDLE_HOST && host_has(runtime, piece))
        best.seconds = transfer_time(runtime, buffer, HEDDLE_HOST, to, bytes);
    LIST_EACH (struct cover, cover, &piece->covers, of_piece)
        for (device_set left = cover->valid >> 1; left; left &= left - 1) {
            int gpu = __builtin_ctzll(left);
            if (!stamp_has_ended(runtime, cover->risk[gpu])) {
                best.awaited = cover->risk[gpu];
                continue;
            }
            double seconds = gpu_has(runtime, cover, gpu) ? transfer_time(runtime, buffer, gpu, to, bytes) : INFINITY;
            if (seconds < best.seconds)
                best = (struct source){{cover, &runtime->gpus[gpu]}, seconds, 0};
        }
    return best;
}

static bool is_found(struct fetch *fetch, struct source source)
{
    if (source.seconds < INFINITY)
        return true;
    if (source.awaited)
        fetch->awaited = source.awaited;
    else
        fetch->status = HEDDLE_DEVICE_LOST;
    return false;
}

/* Returns whether the host has the piece, or has it on its way. */
static bool send_to_host(struct fetch *fetch, const struct cover *cover)
{
    heddle_runtime *runtime = cover->data->slot.runtime;
    struct buffer *buffer = cover->data->buffer;
    if (!has_contents(cover->piece, buffer) || host_has(runtime, cover->piece))
        return true;
    struct source source = find_source(runtime, cover, HEDDLE_HOST);
    if (!is_found(fetch, source))
        return false;
    if (!buffer_allocate(buffer)) {
        fetch->status = HEDDLE_NO_MEMORY;
        return false;
    }
    stamp awaited = transfer_out(source.replica);
    retry_after(fetch, awaited);
    return !awaited;
}

static void bring_to_host(struct fetch *fetch, struct data *data, int mode)
{
    heddle_runtime *runtime = data->slot.runtime;
    EACH_COVER (cover, data) {
        const struct piece *piece = cover->piece;
        bool is_sent = mode & HEDDLE_READ && send_to_host(fetch, cover);
        await(fetch, runtime, piece->written);
        if (is_sent && has_contents(piece, data->buffer) && stamp_has_failed(runtime, piece->written))
            fetch->awaited = piece->written; /* It failed just now: look for another source. */
        for (size_t i = 0; mode & HEDDLE_WRITE && i < buffer_reader_count(runtime, data->buffer); i++)
            await(fetch, runtime, piece->read[i]);
    }
}

static void invalidate(struct piece *piece)
{
    LIST_EACH (struct cover, cover, &piece->covers, of_piece)
        cover->valid = 0;
    piece->is_on_host = piece->is_discarded = false;
}

static void note_next_use(const struct task *task, const struct access *access)
{
    if (access->mode == HEDDLE_REDUCE)
        return;
    uint64_t next = peek(&access->next_use) ? task->id + peek(&access->next_use) : NO_NEXT_USE;
    if (next > peek(&access->data->next_use))
        poke(&access->data->next_use, next);
}

static bool stays_on_host(const struct task *task, const heddle_worker *worker)
{
    EACH_ACCESS (access, task) {
        const struct buffer *buffer = access_target(access, worker)->buffer;
        if (peek(&buffer->has_travelled) || (!peek(&buffer->base) && buffer->bytes > 0))
            return false;
    }
    return true;
}

struct fetch residency_claim_host(struct task *task, const heddle_worker *worker)
{
    heddle_runtime *runtime = task_runtime(task);
    struct fetch fetch = {0};
    if (stays_on_host(task, worker))
        return (struct fetch){.status = task_begin(task) ? HEDDLE_OK : HEDDLE_CANCELLED};

    lock_take(&runtime->residency);
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, worker);
        if (buffer_allocate(data->buffer))
            bring_to_host(&fetch, data, access->mode);
        else
            fetch.status = HEDDLE_NO_MEMORY;
    }
    if (!fetch.status && !fetch.awaited && !task_begin(task))
        fetch.status = HEDDLE_CANCELLED;
    if (!fetch.status && !fetch.awaited)
        EACH_ACCESS (access, task) {
            note_next_use(task, access);
            if (access->mode & HEDDLE_WRITE)
                EACH_COVER (cover, access_target(access, worker)) {
                    invalidate(cover->piece);
                    cover->piece->is_on_host = true;
                    cover->piece->written = 0;
                }
        }
    lock_give(&runtime->residency);
    return fetch;
}

void residency_prefetch_host(const struct task *task)
{
    heddle_runtime *runtime = task_runtime(task);
    EACH_ACCESS (access, task) {
        /* A commuting task's input may still be written by the others. */
        if (!(access->mode & HEDDLE_READ) || access->mode & (MODE_COMMUTES | MODE_REDUCES) ||
            !peek(&access->data->buffer->has_travelled))
            continue;
        lock_take(&runtime->residency);
        EACH_COVER (cover, access->data)
            send_to_host(&(struct fetch){0}, cover);
        lock_give(&runtime->residency);
    }
}

stamp residency_send_to_host(struct data *data, struct piece *piece)
{
    struct fetch fetch = {0};
    lock_take(&data->slot.runtime->residency);
    send_to_host(&fetch, CONTAINER(piece->covers.first, struct cover, of_piece));
    lock_give(&data->slot.runtime->residency);
    return fetch.awaited;
}

struct fetch residency_read_on_host(struct data *data)
{
    struct fetch fetch = {0};
    lock_take(&data->slot.runtime->residency);
    if (buffer_allocate(data->buffer))
        bring_to_host(&fetch, data, HEDDLE_READ);
    else
        fetch.status = HEDDLE_NO_MEMORY;
    lock_give(&data->slot.runtime->residency);
    return fetch;
}

static void fetch_piece(struct fetch *fetch, struct replica to)
{
    heddle_runtime *runtime = to.gpu->runtime;
    if (gpu_has(runtime, to.cover, to.gpu->index) || !has_contents(to.cover->piece, to.cover->data->buffer))
        return;
    struct source source = find_source(runtime, to.cover, to.gpu->index);
    if (is_found(fetch, source))
        retry_after(fetch, source.replica.gpu ? transfer_across(source.replica, to) : transfer_in(to));
}

/* Starts the copies into the handle's block, and has the host wait for the lanes from `first_lane` on. */
static void bring_to_gpu(struct fetch *fetch, struct data *data, int mode, struct gpu *gpu, int first_lane)
{
    if (mode & HEDDLE_READ)
        EACH_COVER (cover, data)
            fetch_piece(fetch, (struct replica){cover, gpu});
    uint64_t room[LANES];
    const uint64_t *numbers = lodging_hazards(data, gpu, mode & HEDDLE_WRITE, room);
    for (int lane = first_lane; lane < LANES; lane++)
        await(fetch, gpu->runtime, stream_stamp(&gpu->streams[lane], numbers[lane]));
}

/* For the program, which will not hear of it later if a copy from another GPU fails. */
static void bring_home(struct fetch *fetch, struct data *data, int mode, int first_lane)
{
    struct gpu *home = data->buffer->home;
    bring_to_gpu(fetch, data, mode, home, first_lane);
    EACH_COVER (cover, data) {
        stamp risk = mode & HEDDLE_READ && cover->valid & device_bit(home->index) ? cover->risk[home->index] : 0;
        await(fetch, home->runtime, risk);
        retry_after(fetch, stamp_has_failed(home->runtime, risk) && !fetch->status && !gpu_is_lost(home) ? risk : 0);
    }
    if (gpu_is_lost(home))
        fetch->status = HEDDLE_DEVICE_LOST;
}

static bool owns_a_block(struct data *data)
{
    for (struct data *part = data_innermost(data);; part = data_next(part)) {
        for (int gpu = 0; gpu < data->slot.runtime->gpu_count; gpu++)
            if (part->berths[gpu].block && part->berths[gpu].block->data == part)
                return true;
        if (part == data)
            return false;
    }
}

struct fetch residency_retreat(struct data *data)
{
    struct buffer *buffer = data->buffer;
    struct fetch fetch = {0};
    if (!peek(&buffer->has_travelled))
        return fetch;
    lock_take(&data->slot.runtime->residency);
    if (buffer->whole != data) {
        if (owns_a_block(data))
            bring_to_host(&fetch, data, HEDDLE_READ);
    } else if (buffer_is_lent_by_host(buffer)) {
        bring_to_host(&fetch, data, HEDDLE_READ_WRITE);
    } else {
        if (buffer->home)
            bring_home(&fetch, data, HEDDLE_READ_WRITE, 0);
        bring_to_host(&fetch, data, HEDDLE_WRITE);
        buffer->is_leaving = !buffer->home || !fetch.awaited;
    }
    lock_give(&data->slot.runtime->residency);
    return fetch;
}

static void take_over(struct replica replica)
{
    struct piece *piece = replica.cover->piece;
    if (piece->is_in_one_block && !piece->is_on_host && replica.cover->valid & device_bit(replica.gpu->index))
        return; /* Nothing changes, and many handles may cover it. */
    invalidate(piece);
    replica_validate(replica, 0);
    piece->is_in_one_block = true;
}

struct fetch residency_hand_out(struct data *data, int mode)
{
    struct gpu *home = data->buffer->home;
    struct fetch fetch = {0};
    lock_take(&home->runtime->residency);
    bring_home(&fetch, data, mode, home->driver->is_virtual ? 0 : LANE_STAGED_IN);
    if (!fetch.status && !fetch.awaited && mode & HEDDLE_WRITE)
        EACH_COVER (cover, data)
            take_over((struct replica){cover, home});
    lock_give(&home->runtime->residency);
    return fetch;
}

void residency_hand_in(struct data *data, int mode, stamp at)
{
    struct gpu *home = data->buffer->home;
    lock_take(&home->runtime->residency);
    EACH_COVER (cover, data) {
        replica_use((struct replica){cover, home}, stamp_lane(at), stamp_number(at), mode & HEDDLE_WRITE);
        if (mode & HEDDLE_WRITE)
            take_over((struct replica){cover, home});
    }
    lock_give(&home->runtime->residency);
}

cause residency_record_failure(heddle_runtime *runtime, heddle_status status, bool is_reported)
{
    if (status == HEDDLE_NO_MEMORY)
        (void)fail_no_memory("a temporary");
    else
        error_set("the only copy of some data is gone, until it is written anew: %s", gpus_first_loss(runtime));
    return failure_record(&runtime->failures, status, is_reported);
}

void residency_discard(struct data *data)
{
    if (!peek(&data->buffer->has_travelled))
        return;
    lock_take(&data->slot.runtime->residency);
    EACH_COVER (cover, data) {
        invalidate(cover->piece);
        cover->piece->is_discarded = true;
    }
    lock_give(&data->slot.runtime->residency);
}

bool residency_is_valid(struct data *data, int gpu)
{
    heddle_runtime *runtime = data->slot.runtime;
    bool is_valid = true;
    lock_take(&runtime->residency);
    EACH_COVER (cover, data)
        if (data->buffer->bytes > 0)
            is_valid &= cover->piece->has_value && has_contents(cover->piece, data->buffer) &&
                        (gpu == HEDDLE_HOST ? host_has(runtime, cover->piece) : gpu_has(runtime, cover, gpu));
    lock_give(&runtime->residency);
    return is_valid;
}

struct shortfall residency_shortfall(const struct task *task, int gpu)
{
    heddle_runtime *runtime = task_runtime(task);
    struct shortfall shortfall = {0};
    if (runtime->gpu_count == 0)
        return shortfall;
    lock_take(&runtime->residency);
    EACH_ACCESS (access, task) {
        int to = access->mode & MODE_ON_HOST ? HEDDLE_HOST : gpu;
        if (!(access->mode & HEDDLE_READ) || access->mode == HEDDLE_REDUCE)
            continue;
        EACH_COVER (cover, access->data) {
            if (!has_contents(cover->piece, access->data->buffer) ||
                (to == HEDDLE_HOST ? host_has(runtime, cover->piece) : gpu_has(runtime, cover, to)))
                continue;
            double seconds = find_source(runtime, cover, to).seconds;
            shortfall.bytes += box_bytes(&cover->piece->place.box, access->data->buffer);
            shortfall.seconds += seconds < INFINITY ? seconds : 0;
        }
    }
    lock_give(&runtime->residency);
    return shortfall;
}

struct fetch residency_fetch(const struct task *task, struct gpu *gpu)
{
    struct fetch fetch = {0};
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, gpu->worker);
        if (access->mode & MODE_ON_HOST)
            bring_to_host(&fetch, data, HEDDLE_READ);
        else if (data->berths[gpu->index].block)
            bring_to_gpu(&fetch, data, access->mode, gpu, LANE_STAGED_IN);
    }
    return fetch;
}

/* An empty buffer has no copies whose stamps would order its users, so its piece keeps theirs. */
static stamp await_token(struct stream *stream, const struct data *data, int mode)
{
    const struct piece *piece = data->covers->piece;
    stamp awaited = stream_wait(stream, piece->written);
    for (size_t i = 0; !awaited && mode & HEDDLE_WRITE && i < buffer_reader_count(data->slot.runtime, data->buffer);
         i++)
        awaited = stream_wait(stream, piece->read[i]);
    return awaited;
}

stamp residency_await(const struct task *task, struct stream *stream)
{
    struct gpu *gpu = stream->gpu;
    stamp awaited = task_scratch(task) ? transfer_await(stream, gpu, task_extras(task)->scratch_block->usage.used) : 0;
    EACH_ACCESS (access, task) {
        const struct data *data = access_target(access, gpu->worker);
        const struct block *block = data->berths[gpu->index].block;
        uint64_t room[LANES];
        if (!awaited && !(access->mode & MODE_ON_HOST))
            awaited = !block
                          ? await_token(stream, data, access->mode)
                          : transfer_await(stream, gpu, lodging_hazards(data, gpu, access->mode & HEDDLE_WRITE, room));
    }
    for (const struct link *link = task_links(task) + task->link_count;
         !awaited && link-- > task_links(task) && link->flags & LINK_EDGE;)
        awaited = stream_wait(stream, link->after);
    return awaited;
}

uint64_t residency_last_upload(const struct task *task, const struct gpu *gpu)
{
    uint64_t last = 0;
    EACH_ACCESS (access, task) {
        const struct data *data = access_target(access, gpu->worker);
        uint64_t room[LANES],
            upload = data->berths[gpu->index].block ? lodging_hazards(data, gpu, false, room)[LANE_IN] : 0;
        last = upload > last ? upload : last;
    }
    return last;
}

static device_set commit_block(const struct task *task, struct data *data, int mode, struct stream *stream,
                               uint64_t number)
{
    struct gpu *gpu = stream->gpu;
    struct berth *berth = &data->berths[gpu->index];
    struct block *block = berth->block;
    if (block->data != data) {
        list_remove(&block->lodgers, &berth->of_block);
        list_append(&block->lodgers, &berth->of_block);
    }
    if (task->id > block->given_up_at && !block->is_home) {
        block->given_up_at = 0;
        list_remove(&gpu->pool.copies, &block->node);
        list_append(&gpu->pool.copies, &block->node);
    }
    device_set risks = 0;
    EACH_COVER (cover, data) {
        stamp risk = mode & HEDDLE_READ && cover->valid & device_bit(gpu->index) ? cover->risk[gpu->index] : 0;
        if (!stamp_has_ended(gpu->runtime, risk) || stamp_has_failed(gpu->runtime, risk))
            risks |= device_bit(stamp_gpu(risk));
        replica_use((struct replica){cover, gpu}, stamp_lane(stream->index), number, mode & HEDDLE_WRITE);
        if (mode & HEDDLE_WRITE)
            take_over((struct replica){cover, gpu});
    }
    return risks;
}

device_set residency_commit(const struct task *task, struct stream *stream, uint64_t number)
{
    struct gpu *gpu = stream->gpu;
    device_set risks = 0;
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, gpu->worker);
        struct piece *piece = data->covers->piece;
        note_next_use(task, access);
        if (access->mode & MODE_ON_HOST)
            continue;
        if (data->buffer->bytes > 0)
            risks |= commit_block(task, data, access->mode, stream, number);
        else
            *(access->mode & HEDDLE_WRITE
                  ? &piece->written
                  : &piece->read[gpu->index * COMPUTE_STREAMS + (int)stamp_lane(stream->index)]) =
                stream_stamp(stream, number);
    }
    return risks;
}

static struct fetch write_back(struct data *data, const struct gpu *gpu)
{
    struct fetch fetch = {0};
    EACH_COVER (cover, data)
        if (gpu_has(gpu->runtime, cover, gpu->index) && !data->buffer->is_leaving)
            send_to_host(&fetch, cover);
    return fetch;
}

struct fetch residency_evict(struct block *block, struct gpu *gpu)
{
    struct fetch fetch = write_back(block->data, gpu);
    if (!fetch.status && !fetch.awaited) {
        lodging_leave(block->data, gpu);
        atomic_fetch_add(&gpu->evictions, 1);
    }
    return fetch;
}

void residency_give_up(struct data *data, struct gpu *gpu, uint64_t id)
{
    lock_take(&gpu->runtime->residency);
    struct block *block = data->berths[gpu->index].block;
    if (block && block->data == data && !block->is_home) {
        write_back(data, gpu);
        block->given_up_at = id;
        list_remove(&gpu->pool.copies, &block->node);
        list_insert_after(&gpu->pool.copies, NULL, &block->node);
    }
    lock_give(&gpu->runtime->residency);
}

void residency_forget(struct data *data)
{
    for (int gpu = 0; data->berths && gpu < data->slot.runtime->gpu_count; gpu++)
        if (data->berths[gpu].block)
            lodging_leave(data, &data->slot.runtime->gpus[gpu]);
}
