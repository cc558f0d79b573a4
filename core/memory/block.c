/* Makes and frees blocks, and keeps track of what is valid in them. */
#include "core/memory/block.h"

#include "core/memory/host.h"

#include <stdlib.h>

static struct valid *valid_of(struct box_node *node)
{
    return CONTAINER(node, struct valid, place);
}

/* A CPU task that has just allocated the buffer stores its `base`, then loads its `copies`; this does the reverse. */
struct copies *copies_provide(struct memories *memories, struct buffer *buffer)
{
    struct copies *copies = copies_of(buffer);
    if (copies)
        return copies;
    struct valid *all = malloc(sizeof *all);
    if (!all || !(copies = calloc(1, sizeof *copies + (size_t)memories->count * sizeof *copies->in))) {
        free(all);
        return NULL;
    }
    copies->is_pinned = buffer_is_pinned(memories, buffer);
    copies->host =
        (struct block){.version = 1, .layout = 1, .place.box = buffer->box, .memory = memories->at, .buffer = buffer};
    boxes_insert(&copies->in[0], &copies->host.place);
    atomic_store(&buffer->copies, copies);
    *all = (struct valid){.place.box = buffer->box};
    if (atomic_load(&buffer->base) && buffer->bytes > 0)
        boxes_insert(&copies->host.valid, &all->place);
    else
        free(all);
    return copies;
}

static bool unsettle(struct box_node *node, void *unused)
{
    (void)unused;
    CONTAINER(node, struct block, place)->layout++;
    return false;
}

void copies_unsettle(struct copies *copies, int memory, const struct box *box)
{
    boxes_find(&copies->in[memory], box, unsettle, NULL);
}

struct block *block_create(struct memory *memory, struct buffer *buffer, const struct box *box, struct chunk *chunk)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.version = 1,
                            .layout = 1,
                            .place.box = *box,
                            .memory = memory,
                            .buffer = buffer,
                            .view = chunk ? view_packed(chunk->address, box, buffer->lent.element_size) : buffer->lent,
                            .chunk = chunk};
    for (int lane = 0; chunk && lane < LANES; lane++) {
        block->inherited[lane] = chunk->used[lane];
        block->inherited_lanes |= (unsigned)(chunk->used[lane] > 0) << lane;
    }
    if (chunk)
        list_append(&memory->blocks, &block->node);
    copies_unsettle(copies_of(buffer), memory->index, box);
    boxes_insert(&copies_of(buffer)->in[memory->index], &block->place);
    return block;
}

static void free_block(struct box_node *node, void *unused)
{
    struct block *block = CONTAINER(node, struct block, place);
    regions_free(&block->valid, NULL);
    boxes_take(&block->uses, NULL, NULL, use_free, unused);
    if (block->chunk) {
        list_remove(&block->memory->blocks, &block->node);
        pool_give(&block->memory->pool, block->chunk);
    }
    if (block->memory->gpu)
        free(block);
}

void block_destroy(struct block *block)
{
    INVARIANT(block->pins == 0);
    boxes_remove(&copies_of(block->buffer)->in[block->memory->index], &block->place);
    free_block(&block->place, NULL);
}

void copies_destroy(struct memories *memories, struct buffer *buffer)
{
    struct copies *copies = copies_of(buffer);
    for (int i = 0; copies && i < memories->count; i++)
        boxes_take(&copies->in[i], NULL, NULL, free_block, NULL);
    atomic_store(&buffer->copies, NULL);
    free(copies);
}

static struct box_node *clone_valid(struct box_node *node, void *unused)
{
    (void)unused;
    struct valid *clone = malloc(sizeof *clone);
    if (clone)
        clone->risk = valid_of(node)->risk;
    return clone ? &clone->place : NULL;
}

static bool clear(struct block *block, const struct box *box)
{
    if (!regions_cut(&block->valid, box, clone_valid, NULL))
        return false;
    regions_free(&block->valid, box);
    return true;
}

static bool is_settled(struct box_node *node, void *devices)
{
    return valid_is_settled(devices, valid_of(node));
}

bool block_validate(struct block *block, const struct box *box, position risk)
{
    struct devices *devices = block->memory->all->devices;
    struct box_node *there = boxes_find(&block->valid, box, NULL, NULL);
    if (there && !risk && box_contains(&there->box, box) && is_settled(there, devices))
        return true;
    struct valid *valid = malloc(sizeof *valid);
    bool has_memory = valid && (!there || clear(block, box));
    block->version += there && (risk || !has_memory); /* What it had comes back at risk, or not at all. */
    if (!has_memory) {
        free(valid);
        return false;
    }
    *valid = (struct valid){.place.box = *box, .risk = risk};
    if (risk)
        boxes_insert(&block->valid, &valid->place);
    else
        regions_insert_merged(&block->valid, &valid->place, is_settled, devices);
    return true;
}

struct invalidation {
    const struct box *box;
    const struct block *keeper;
};

static bool fails_to_invalidate(struct box_node *node, void *argument)
{
    const struct invalidation *invalidation = argument;
    struct block *block = CONTAINER(node, struct block, place);
    if (block == invalidation->keeper)
        return false;
    block->version++; /* Even if it had nothing there, since nothing may have had. */
    return boxes_find(&block->valid, invalidation->box, NULL, NULL) && !clear(block, invalidation->box);
}

bool copies_invalidate(struct memories *memories, struct buffer *buffer, const struct box *box,
                       const struct block *keeper)
{
    bool is_done = true;
    for (int i = 0; i < memories->count; i++)
        is_done &=
            !boxes_find(&copies_of(buffer)->in[i], box, fails_to_invalidate, &(struct invalidation){box, keeper});
    return is_done;
}

bool block_take_over(struct block *block, const struct box *box)
{
    return block_validate(block, box, 0) && copies_invalidate(block->memory->all, block->buffer, box, block);
}
