/* Fetches for each access of a task, finds what it must come after, and records its writes. */
#include "core/memory/residency.h"

#include "core/data/reduction.h"
#include "core/memory/host.h"

#include <stdlib.h>

enum { GARBAGE = 0xFD }; /* Makes a huge number in any type. */

static void note_next_use(const struct task *task, const struct access *access)
{
    if (access->mode == HEDDLE_REDUCE)
        return;
    int later = peek(&access->next_use);
    uint64_t next = later > 0 ? task->id + (unsigned)later : NO_NEXT_USE;
    if (next > peek(&access->data->next_use))
        poke(&access->data->next_use, next);
}

/* What the task may write. Overwriting a whole buffer also gives it its full length again. */
static struct box begin_write(const struct task *task, struct data *data, int mode)
{
    if (data->is_whole && !(mode & HEDDLE_READ))
        data->buffer->length = FULL_LENGTH;
    return data_seen_box(data, task->flags & TASK_SETS_LENGTHS ? HEDDLE_WRITE : mode);
}

/* ---- On the host ---- */

static bool is_only_on_host(const struct task *task, int worker)
{
    EACH_ACCESS (access, task) {
        const struct data *data = access_target(access, worker);
        const struct buffer *buffer = data->buffer;
        if ((!atomic_load(&buffer->base) && data->bytes > 0) || copies_of(buffer) || buffer->length != FULL_LENGTH)
            return false;
    }
    return true;
}

static void fetch_for_host(struct fetch *fetch, struct data *data, int mode)
{
    struct copies *copies = copies_of(data->buffer);
    if (copies && data->bytes > 0)
        fetch_and_await(fetch, &copies->host, data_box(data), mode, 0);
}

static heddle_status begin_on_host(struct task *task, int worker)
{
    heddle_status status = HEDDLE_OK;
    if (!task_begin(task))
        return HEDDLE_CANCELLED;
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, worker);
        note_next_use(task, access);
        if (!(access->mode & HEDDLE_WRITE))
            continue;
        const struct box box = begin_write(task, data, access->mode);
        if (copies_of(data->buffer) && data->bytes > 0 && box_volume(&box) > 0 &&
            !block_take_over(&copies_of(data->buffer)->host, &box))
            status = fail_no_memory("the list of valid copies");
    }
    return status;
}

struct fetch residency_claim_host(struct memories *memories, struct task *task, int worker, bool may_spill)
{
    struct fetch fetch = {0};
    if (is_only_on_host(task, worker))
        return (struct fetch){.status = task_begin(task) ? HEDDLE_OK : HEDDLE_CANCELLED};
    EACH_ACCESS (access, task)
        if ((fetch.status = host_allocate(memories, access_target(access, worker)->buffer, may_spill)))
            return fetch;
    lock_take(&memories->residency);
    EACH_ACCESS (access, task)
        fetch_for_host(&fetch, access_target(access, worker), access->mode);
    if (fetch_is_done(&fetch))
        fetch.status = begin_on_host(task, worker);
    lock_give(&memories->residency);
    return fetch;
}

heddle_status residency_take_back(struct memories *memories, struct data *data)
{
    struct fetch fetch = {0};
    const struct box box = data_seen_box(data, HEDDLE_READ_WRITE);
    while (copies_of(data->buffer) && data->bytes > 0) {
        lock_take(&memories->residency);
        fetch_for_host(&fetch, data, HEDDLE_READ_WRITE);
        if (fetch_is_done(&fetch) && box_volume(&box) > 0 && !block_take_over(&copies_of(data->buffer)->host, &box))
            fetch.status = fail_no_memory("the list of valid copies");
        lock_give(&memories->residency);
        if (fetch.status || !fetch.awaited)
            break;
        position_wait(memories->devices, fetch.awaited);
        fetch = (struct fetch){0};
    }
    return fetch.status;
}

position residency_send_to_host(struct memories *memories, struct buffer *buffer, const struct box *box)
{
    struct fetch fetch = {0};
    if (copies_of(buffer))
        do {
            lock_take(&memories->residency);
            fetch_box(&fetch, &copies_of(buffer)->host, box);
        } while (fetch_leave(memories, &fetch));
    return fetch.awaited;
}

/* A commuting task's input may still be written by the others. */
void residency_prefetch_host(struct memories *memories, const struct task *task)
{
    EACH_ACCESS (access, task) {
        struct buffer *buffer = access->mode & (MODE_COMMUTES | MODE_REDUCES) ? NULL : access->data->buffer;
        if (!buffer || !(access->mode & HEDDLE_READ) || !copies_of(buffer) || !peek(&buffer->base))
            continue;
        lock_take(&memories->residency);
        fetch_box(&(struct fetch){0}, &copies_of(buffer)->host, data_box(access->data));
        lock_give(&memories->residency);
    }
}

struct fetch residency_read_on_host(struct memories *memories, struct data *data)
{
    struct fetch fetch = {.status = host_allocate(memories, data->buffer, true)};
    if (fetch.status)
        return fetch;
    lock_take(&memories->residency);
    fetch_for_host(&fetch, data, HEDDLE_READ);
    lock_give(&memories->residency);
    return fetch;
}

/* ---- On a GPU ---- */

static void fetch_into(struct fetch *fetch, struct use *use)
{
    if (use->complete_at == use->block->version)
        return;
    struct fetch own = {.unallocated = fetch->unallocated};
    fetch_box(&own, use->block, &use->place.box);
    if (fetch_is_done(&own) && !block_risks(use->block, &use->place.box))
        use->complete_at = use->block->version;
    *fetch = (struct fetch){own.status ? own.status : fetch->status, own.awaited ? own.awaited : fetch->awaited,
                            own.unallocated};
}

void residency_warm(const struct memory *memory, const struct task *task)
{
    for (const struct access *access = task->accesses; access < task->accesses + task->access_count; access++) {
        const struct data *data = access->mode == HEDDLE_REDUCE ? NULL : access->data;
        const struct use *use = data && data->uses ? data->uses[memory->gpu->index] : NULL;
        if (!use)
            continue;
        __builtin_prefetch(&data->next_use);
        __builtin_prefetch(use);
        __builtin_prefetch(&use->used[0]);
        __builtin_prefetch(&use->written[0]);
        __builtin_prefetch(use->block);
        __builtin_prefetch(&use->block->given_up_at);
    }
}

void residency_fetch(struct fetch *fetch, struct memory *memory, const struct task *task, int worker,
                     struct hazards *hazards)
{
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, worker);
        if (access->mode & MODE_ON_HOST) {
            if (!fetch->unallocated && !atomic_load(&data->buffer->base) && data->bytes > 0)
                atomic_fetch_add(&(fetch->unallocated = data->buffer)->references, 1);
            fetch_for_host(fetch, data, HEDDLE_READ);
            continue;
        }
        struct use *use = data->uses[memory->gpu->index];
        if (access->mode & HEDDLE_READ && data->bytes > 0)
            fetch_into(fetch, use);
        if (hazards)
            use_find_hazards(use, access->mode & HEDDLE_WRITE, hazards);
    }
    if (hazards && task_scratch(task))
        hazards_add_lanes(hazards, memory->gpu, task_extras(task)->scratch_chunk->used);
}

static bool take_over(const struct task *task, struct use *use, int mode)
{
    if (use->exclusive_at == use->block->version &&
        (!use->handle->is_whole || use->handle->buffer->length == FULL_LENGTH))
        return true;
    const struct box box = begin_write(task, use->handle, mode);
    if (box_volume(&box) > 0 && !block_take_over(use->block, &box))
        return false;
    if (box_equals(&box, &use->place.box))
        use->exclusive_at = use->complete_at = use->block->version;
    return true;
}

bool residency_commit(struct memory *memory, const struct task *task, int worker, position at, device_set *risks)
{
    bool has_memory = true;
    EACH_ACCESS (access, task) {
        struct data *data = access_target(access, worker);
        note_next_use(task, access);
        if (access->mode & MODE_ON_HOST)
            continue;
        struct use *use = data->uses[memory->gpu->index];
        struct block *block = use->block;
        use_note(use, at, access->mode & HEDDLE_WRITE);
        if (data->bytes == 0)
            continue;
        int later = peek(&access->next_use);
        if (later < 0)
            block->overwritten_at = task->id + (uint64_t)llabs(later);
        if (block->chunk && task->id > block->given_up_at) {
            block->given_up_at = 0;
            list_remove(&memory->blocks, &block->node);
            list_append(&memory->blocks, &block->node);
        }
        if (access->mode & HEDDLE_READ && use->complete_at != use->block->version)
            *risks |= block_risks(block, &use->place.box);
        if (access->mode & HEDDLE_WRITE)
            has_memory &= take_over(task, use, access->mode);
    }
    return has_memory;
}

static void scribble(struct use *use)
{
    struct copies *copies = copies_of(use->block->buffer);
    struct hazards hazards;
    box_list stale = {0};
    hazards.count = 0;
    block_find_hazards(&copies->host, &use->place.box, true, &hazards);
    if (hazards.count == 0 && regions_find_gaps(&copies->host.valid, &use->place.box, NULL, NULL, &stale)) {
        ARRAY_EACH (struct box, box, stale) {
            const heddle_view view = block_view(&copies->host, box);
            view_fill(&view, GARBAGE);
        }
        use->scribbled_at = use->block->version;
    }
    free(stale.items);
}

void residency_scribble(struct memory *memory, const struct task *task, int worker)
{
    lock_take(&memory->all->residency);
    EACH_ACCESS (access, task) {
        const struct data *data = access_target(access, worker);
        struct use *use = access->mode & HEDDLE_WRITE && data->bytes > 0 ? data->uses[memory->gpu->index] : NULL;
        if (use && buffer_is_lent_by_host(data->buffer) && use->scribbled_at != use->block->version)
            scribble(use);
    }
    lock_give(&memory->all->residency);
}
