/* Finds room on a GPU: in a block that is there, in the pool, from the driver, by eviction, and as a last resort by
 * starting afresh. */
#include "core/data/reduction.h"
#include "core/memory/residency.h"

#include <stdlib.h>

/* One try, under the residency lock. */
struct attempt {
    struct memory *memory;
    struct task *task;
    int worker;
    bool is_tight;      /* Each handle gets just what it needs. */
    struct fetch fetch; /* Of a write-back that is in the way. */
    size_t growth;      /* What the pool is to grow by first. */
};

static struct chunk *take_free(struct attempt *attempt, size_t bytes)
{
    struct chunk *chunk = pool_take(&attempt->memory->pool, bytes);
    if (!chunk && pool_may_grow(attempt->memory, bytes))
        attempt->growth = bytes;
    return chunk;
}

static struct chunk *take_chunk(struct attempt *attempt, size_t bytes)
{
    struct chunk *chunk;
    while (!(chunk = take_free(attempt, bytes)) && !attempt->growth) {
        struct block *victim = evict_choose(attempt->memory, attempt->task);
        if (!victim || !evict_block(&attempt->fetch, victim))
            break;
    }
    return chunk;
}

struct survey {
    const struct box *box;
    struct block *enclosing; /* The largest that does. */
    struct block *crossed;   /* The largest that it overlaps otherwise. */
    struct box around;       /* It, and all of those. */
};

static bool survey_block(struct box_node *node, void *argument)
{
    struct survey *survey = argument;
    struct block *block = CONTAINER(node, struct block, place);
    bool encloses = box_contains(&node->box, survey->box), is_home = encloses && !block->chunk;
    struct block **largest = encloses ? &survey->enclosing : &survey->crossed;
    if (is_home || !*largest || box_volume(&node->box) > box_volume(&(*largest)->place.box))
        *largest = block;
    survey->around = box_around(&survey->around, &node->box);
    return is_home;
}

/* Parts that overlap are best in one block, so that nothing is copied between them: the box around their siblings,
 * or else one that outgrows the blocks in its way. Returns how many such boxes there are, the best first. */
static int propose_boxes(struct data *data, const struct survey *survey, struct box boxes[2])
{
    int count = 0;
    boxes[0] = (struct box){0};
    for (struct data *above = data->enclosing; above; above = above->enclosing) {
        lock_take(&above->bounds_lock);
        if (box_contains(&above->overlap_bounds, survey->box))
            boxes[0] = above->overlap_bounds;
        lock_give(&above->bounds_lock);
    }
    count += box_volume(&boxes[0]) > 0;
    if (survey->crossed)
        boxes[count++] = box_outgrow(&survey->crossed->place.box, &survey->around, &data->buffer->box);
    return count;
}

static struct block *create_block(struct attempt *attempt, struct data *data, const struct survey *survey)
{
    struct memory *memory = attempt->memory;
    struct box boxes[3];
    struct chunk *chunk = NULL;
    int count = attempt->is_tight ? 0 : propose_boxes(data, survey, boxes), chosen = 0;
    for (; chosen < count; chosen++) { /* Worth free memory, but no eviction. */
        size_t bytes = box_volume(&boxes[chosen]) * data->buffer->lent.element_size;
        if (bytes <= memory->pool.budget / 2 && ((chunk = take_free(attempt, bytes)) || attempt->growth))
            break;
    }
    if (chosen == count) {
        boxes[chosen] = *survey->box;
        chunk = take_chunk(attempt, box_volume(survey->box) * data->buffer->lent.element_size);
    }
    struct block *block = chunk ? block_create(memory, data->buffer, &boxes[chosen], chunk) : NULL;
    if (chunk && !block)
        pool_give(&memory->pool, chunk);
    return block;
}

/* Where the handle lives, or NULL. An empty one's work is noted in the host's block. */
static struct use *settle_in(struct attempt *attempt, struct data *data, bool may_create)
{
    struct memory *memory = attempt->memory;
    struct use *use = data->uses ? data->uses[memory->gpu->index] : NULL;
    if (use && (use->pins || use->chosen_at == use->block->layout))
        return use;
    struct copies *copies = copies_provide(memory->all, data->buffer);
    size_t gpus = (size_t)memory->all->count - 1;
    if (!copies || (!data->uses && !(data->uses = gpus == 1 ? &data->only_use : calloc(gpus, sizeof(struct use *)))))
        return NULL;
    struct survey survey = {data_box(data), data->bytes ? NULL : &copies->host, .around = *data_box(data)};
    boxes_find(&copies->in[memory->index], survey.box, survey_block, &survey);
    if (use && (use->block != survey.enclosing || !box_equals(&use->place.box, survey.box))) {
        use_detach(use);
        use = NULL;
    }
    struct block *block = survey.enclosing ? survey.enclosing
                          : may_create     ? create_block(attempt, data, &survey)
                                           : NULL;
    if (!use && !(use = block ? use_provide(block, survey.box, memory->gpu) : NULL))
        return NULL;
    use->handle = data;
    use->chosen_at = use->block->layout;
    return data->uses[memory->gpu->index] = use;
}

static bool needs_block(const struct access *access)
{
    return !access->is_repeat && !(access->mode & MODE_ON_HOST);
}

static void pin(struct use *use, int count)
{
    use->pins += (unsigned)count;
    use->block->pins += (unsigned)count;
}

void residency_unpin(struct memory *memory, const struct task *task, int worker)
{
    for (const struct access *access = task->accesses; access < task->accesses + task->access_count; access++)
        if (needs_block(access))
            pin(access_target(access, worker)->uses[memory->gpu->index], -1);
}

void residency_free_scratch(struct memory *memory, const struct task *task)
{
    if (task_scratch(task))
        pool_give(&memory->pool, task_extras(task)->scratch_chunk);
}

/* What is there is pinned first, so that making room for the rest does not evict it. */
static bool reserve_now(struct attempt *attempt)
{
    struct task *task = attempt->task;
    const size_t count = task->access_count;
    struct use *uses[count + 1];
    bool has_all = true;
    for (size_t i = 0; i < count; i++) {
        const struct access *access = &task->accesses[i];
        uses[i] = needs_block(access) ? settle_in(attempt, access_target(access, attempt->worker), false) : NULL;
        if (uses[i])
            pin(uses[i], 1);
    }
    for (size_t i = 0; has_all && i < count; i++) {
        if (uses[i] || !needs_block(&task->accesses[i]))
            continue;
        has_all = (uses[i] = settle_in(attempt, access_target(&task->accesses[i], attempt->worker), true)) != NULL;
        if (has_all)
            pin(uses[i], 1);
    }
    if (has_all && task_scratch(task))
        has_all = (task_extras(task)->scratch_chunk = take_chunk(attempt, task_scratch(task))) != NULL;
    for (size_t i = 0; !has_all && i < count; i++)
        if (uses[i])
            pin(uses[i], -1);
    return has_all;
}

static bool reserve_and_fetch(struct attempt *attempt)
{
    struct memories *memories = attempt->memory->all;
    for (;;) {
        attempt->fetch = (struct fetch){0};
        attempt->growth = 0;
        lock_take(&memories->residency);
        residency_warm(attempt->memory, attempt->task);
        if (reserve_now(attempt)) {
            residency_fetch(&attempt->fetch, attempt->memory, attempt->task, attempt->worker, NULL);
            attempt->task->awaited = attempt->fetch.awaited;
            fetch_leave(memories, &attempt->fetch); /* What is left is seen to at the issue. */
            return true;
        }
        if (!fetch_leave(memories, &attempt->fetch) && !attempt->growth)
            return false;
        if (attempt->growth)
            pool_grow(attempt->memory, attempt->growth);
    }
}

/* Empties the pool and asks the driver for one region that holds the whole task. */
static enum reservation reserve_afresh(struct attempt *attempt)
{
    struct memory *memory = attempt->memory;
    struct fetch fetch = {0};
    unsigned trims = atomic_load(&memory->trims_ended);
    do {
        lock_take(&memory->all->residency);
        while (memory->blocks.first && evict_block(&fetch, CONTAINER(memory->blocks.first, struct block, node)))
            continue;
    } while (fetch_leave(memory->all, &fetch));
    if (fetch.status || fetch.awaited || gpu_is_busy(memory->gpu))
        return fetch.status ? RESERVE_NEVER : RESERVE_LATER;
    pool_release(memory, true);
    size_t bytes = pool_add_size(0, task_scratch(attempt->task));
    EACH_ACCESS (access, attempt->task) {
        const struct data *data = access_target(access, attempt->worker);
        if (needs_block(access) && data->buffer->home != memory->gpu->index && data->bytes > 0)
            bytes = pool_add_size(bytes, box_volume(data_box(data)) * data->buffer->lent.element_size);
    }
    attempt->is_tight = true;
    if ((bytes == 0 || pool_grow(memory, bytes)) && reserve_and_fetch(attempt))
        return RESERVED;
    return atomic_load(&memory->trims_begun) == trims ? RESERVE_NEVER
                                                      : RESERVE_LATER; /* A trim may have taken the room. */
}

enum reservation residency_reserve(struct memory *memory, struct task *task, int worker, bool is_idle)
{
    struct attempt attempt = {memory, task, worker, .is_tight = false};
    if (reserve_and_fetch(&attempt))
        return RESERVED;
    return is_idle && !attempt.fetch.awaited && !gpu_is_busy(memory->gpu) ? reserve_afresh(&attempt) : RESERVE_LATER;
}

/* ---- Giving memory back ---- */

struct giving_up {
    const struct box *box;
    uint64_t id;
    struct fetch fetch;
};

static bool give_up(struct box_node *node, void *argument)
{
    struct giving_up *giving_up = argument;
    struct block *block = CONTAINER(node, struct block, place);
    if (!block->chunk || !box_contains(giving_up->box, &node->box))
        return false;
    evict_write_back(&giving_up->fetch, block);
    block->given_up_at = giving_up->id;
    list_remove(&block->memory->blocks, &block->node);
    list_insert_after(&block->memory->blocks, NULL, &block->node);
    return false;
}

void residency_give_up(struct memory *memory, struct data *data, uint64_t id)
{
    struct giving_up giving_up = {data_box(data), id, {0}};
    if (copies_of(data->buffer))
        do {
            lock_take(&memory->all->residency);
            boxes_find(&copies_of(data->buffer)->in[memory->index], giving_up.box, give_up, &giving_up);
        } while (fetch_leave(memory->all, &giving_up.fetch));
}

/* It evicts only as many blocks as there were, since tasks may be making more. */
heddle_status residency_trim(struct memory *memory)
{
    struct memories *memories = memory->all;
    struct fetch fetch = {0};
    size_t left = 0;
    if (gpu_is_lost(memory->gpu)) /* Its blocks are what tells that their values are gone. */
        return HEDDLE_OK;
    lock_take(&memories->residency);
    for (const struct list_node *node = memory->blocks.first; node; node = node->next)
        left++;
    lock_give(&memories->residency);
    do {
        position_wait(memories->devices, fetch.awaited);
        fetch.awaited = 0;
        lock_take(&memories->residency);
        LIST_EACH (struct block, block, &memory->blocks, node)
            if (left > 0 && fetch_is_done(&fetch) && !block_is_in_use(block))
                left -= evict_block(&fetch, block);
    } while (fetch_leave(memories, &fetch) || (fetch.awaited && !fetch.status));
    for (struct stream *stream = memory->gpu->streams + COMPUTE_STREAMS; stream < memory->gpu->streams + LANES;
         stream++)
        position_wait(memories->devices, stream_position(stream, atomic_load(&stream->issued)));
    atomic_fetch_add(&memory->trims_begun, 1);
    pool_release(memory, false);
    atomic_fetch_add(&memory->trims_ended, 1);
    return fetch.status;
}
