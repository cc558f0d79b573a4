/* Chooses the block that a GPU will miss least, and writes back what only it has. */
#include "core/memory/residency.h"

#include <stdlib.h>

/* Eviction weighs this many of the least recently used blocks, and this many handles of each, to take bounded time. */
enum { CANDIDATES = 256, HANDLES_WEIGHED = 16 };

/* The copy into a chunk that a kernel still uses could not overlap with that kernel. */
bool block_is_in_use(const struct block *block)
{
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        if (block->chunk->used[lane] > atomic_load(&block->memory->gpu->streams[lane].ended))
            return true;
    return block->pins > 0;
}

struct weighing {
    const struct memory *memory;
    float worth;
    uint64_t next_use;
    int count;
};

static bool weigh(struct box_node *node, void *argument)
{
    struct weighing *weighing = argument;
    const struct data *handle = CONTAINER(node, struct use, place)->handle;
    if (handle && peek(&handle->next_use) < weighing->next_use)
        weighing->next_use = peek(&handle->next_use);
    if (handle && handle->worths && handle->worths[weighing->memory->gpu->index] > weighing->worth)
        weighing->worth = handle->worths[weighing->memory->gpu->index];
    return ++weighing->count == HANDLES_WEIGHED;
}

/* The higher, the better to evict, among blocks of the same `worth`. */
static uint64_t dispensability(const struct block *block, uint64_t now, float *worth)
{
    struct weighing weighing = {block->memory,
                                .next_use = block->overwritten_at > now ? block->overwritten_at : NO_NEXT_USE};
    boxes_find(&block->uses, &block->place.box, weigh, &weighing);
    *worth = block->valid.root ? weighing.worth : 0;
    if (!block->valid.root || (block->given_up_at && weighing.next_use > block->given_up_at))
        return UINT64_MAX;
    if (block->memory->all->eviction == HEDDLE_EVICT_LRU)
        return 1;
    return weighing.next_use == NO_NEXT_USE ? UINT64_MAX - 1 : weighing.next_use;
}

struct block *evict_choose(struct memory *memory, const struct task *task)
{
    struct block *victim = NULL;
    uint64_t best = 0;
    float least_worth = 0, worth;
    int candidates = 0;
    LIST_EACH (struct block, block, &memory->blocks, node) {
        if (block_is_in_use(block))
            continue;
        uint64_t score = dispensability(block, task->id, &worth);
        if (!victim || worth < least_worth || (worth == least_worth && score > best)) {
            victim = block;
            best = score;
            least_worth = worth;
        }
        if ((best == UINT64_MAX && least_worth == 0) || ++candidates == CANDIDATES)
            break;
    }
    return victim;
}

void residency_set_worth(struct memory *memory, struct data *data, float worth)
{
    lock_take(&memory->all->residency);
    if (data->worths || (data->worths = calloc((size_t)memory->all->count - 1, sizeof *data->worths)))
        data->worths[memory->gpu->index] = worth;
    lock_give(&memory->all->residency);
}

struct saving {
    struct fetch *fetch;
    struct block *block;
    const struct box *box;
};

static bool holds_it_too(struct box_node *node, void *argument)
{
    const struct saving *saving = argument;
    const struct block *other = CONTAINER(node, struct block, place);
    struct box_node *valid = other == saving->block ? NULL : boxes_find(&other->valid, saving->box, NULL, NULL);
    return valid && box_contains(&valid->box, saving->box);
}

/* What never arrived is not worth saving; the block that it should have come from still says that it is lost. */
static bool save(struct box_node *node, void *argument)
{
    struct saving *saving = argument;
    struct memory *memory = saving->block->memory;
    struct copies *copies = copies_of(saving->block->buffer);
    saving->box = &node->box;
    if (!position_has_failed(memory->all->devices, CONTAINER(node, struct valid, place)->risk) &&
        !boxes_find(&copies->in[memory->index], &node->box, holds_it_too, saving))
        fetch_box(saving->fetch, &copies->host, &node->box);
    return false;
}

bool evict_write_back(struct fetch *fetch, struct block *block)
{
    boxes_find(&block->valid, &block->place.box, save, &(struct saving){fetch, block, NULL});
    if (fetch_is_done(fetch))
        fetch->awaited = block_foreign_work(block);
    return fetch_is_done(fetch);
}

static bool has_no_other_copy(struct box_node *node, void *block)
{
    const struct block *leaving = block;
    const struct copies *copies = copies_of(leaving->buffer);
    box_list gaps = {0};
    bool is_uncovered = regions_find_gaps(&copies->host.valid, &node->box, NULL, NULL, &gaps) && gaps.count > 0;
    free(gaps.items);
    return is_uncovered &&
           !position_has_failed(leaving->memory->all->devices, CONTAINER(node, struct valid, place)->risk) &&
           !boxes_find(&copies->in[leaving->memory->index], &node->box, holds_it_too,
                       &(struct saving){NULL, block, &node->box});
}

bool evict_block(struct fetch *fetch, struct block *block)
{
    if (!evict_write_back(fetch, block))
        return false;
    INVARIANT(!boxes_find(&block->valid, &block->place.box, has_no_other_copy, block));
    atomic_fetch_add(&block->memory->evictions, 1);
    block_destroy(block);
    return true;
}
