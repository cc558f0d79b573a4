/* Moves handles into blocks and out of them. */
#include "core/memory/lodging.h"

#include <stdlib.h>

static void raise_to(uint64_t *number, uint64_t least)
{
    *number = *number > least ? *number : least;
}

static void usage_add(struct usage *usage, unsigned lane, uint64_t number, bool writes)
{
    raise_to(&usage->used[lane], number);
    raise_to(&usage->written[lane], writes ? number : 0);
}

void replica_use(struct replica replica, unsigned lane, uint64_t number, bool writes)
{
    usage_add(&replica_block(replica)->usage, lane, number, writes);
    if (replica_block(replica)->is_shared)
        usage_add(replica_usage(replica), lane, number, writes);
}

static void validate(struct cover *cover, int gpu, stamp risk)
{
    cover->valid |= device_bit(gpu);
    cover->risk[gpu] = risk;
}

void replica_validate(struct replica replica, stamp risk)
{
    const struct block *block = replica_block(replica);
    replica.cover->piece->is_in_one_block = false;
    validate(replica.cover, replica.gpu->index, risk);
    if (block->is_shared)
        LIST_EACH (struct cover, cover, &replica.cover->piece->covers, of_piece)
            if (cover->data->berths[replica.gpu->index].block == block)
                validate(cover, replica.gpu->index, risk);
}

const uint64_t *lodging_hazards(const struct data *data, const struct gpu *gpu, bool writes, uint64_t room[LANES])
{
    const struct block *block = data->berths[gpu->index].block;
    if (!block->is_shared)
        return usage_before(&block->usage, writes);
    for (int lane = 0; lane < LANES; lane++)
        room[lane] = 0;
    EACH_COVER (cover, data)
        for (int lane = 0; lane < LANES; lane++)
            raise_to(&room[lane], usage_before(&cover->piece->usage[gpu->index], writes)[lane]);
    return room;
}

/* One that has the first piece's value, if there is one. */
struct block *lodging_find(const struct data *data, const struct gpu *gpu)
{
    struct block *found = NULL;
    LIST_EACH (struct cover, cover, &data->covers->piece->covers, of_piece) {
        struct block *block = cover->data->berths[gpu->index].block;
        if (block && block->data != data && box_contains(&block->data->box, &data->box) &&
            (!found || cover->valid & device_bit(gpu->index)))
            found = block;
    }
    return found;
}

static bool share(struct block *block, const struct gpu *gpu)
{
    EACH_COVER (cover, block->data) {
        struct piece *piece = cover->piece;
        if (!piece->usage && !(piece->usage = calloc((size_t)gpu->runtime->gpu_count, sizeof *piece->usage)))
            return false;
        for (int lane = 0; lane < LANES; lane++) {
            raise_to(&piece->usage[gpu->index].used[lane], block->usage.used[lane]);
            raise_to(&piece->usage[gpu->index].written[lane], block->usage.written[lane]);
        }
    }
    return block->is_shared = true;
}

bool lodging_enter(struct data *data, struct gpu *gpu, struct block *block)
{
    if (!block->is_shared && !share(block, gpu))
        return false;
    struct berth *berth = &data->berths[gpu->index];
    *berth = (struct berth){.block = block, .data = data};
    list_append(&block->lodgers, &berth->of_block);
    EACH_COVER (cover, data)
        LIST_EACH (struct cover, owners, &cover->piece->covers, of_piece) {
            if (owners->data != block->data)
                continue;
            if (owners->valid & device_bit(gpu->index))
                validate(cover, gpu->index, owners->risk[gpu->index]);
            break;
        }
    return true;
}

bool lodging_enter_home(struct data *data)
{
    struct buffer *buffer = data->buffer;
    struct berth *whole = &buffer->whole->berths[buffer->home->index];
    if (whole->block)
        return lodging_enter(data, buffer->home, whole->block);
    if (!(whole->block = malloc(sizeof *whole->block)))
        return false;
    *whole->block = (struct block){
        .address = buffer_lent_view(buffer).ptr, .data = data, .stride = buffer->lent_stride, .is_home = true};
    validate(data->covers, buffer->home->index, 0);
    return true;
}

static void vacate(struct data *data, int gpu)
{
    EACH_COVER (cover, data)
        cover->valid &= ~device_bit(gpu);
    data->berths[gpu].block = NULL;
}

void lodging_leave(struct data *data, struct gpu *gpu)
{
    struct block *block = data->berths[gpu->index].block;
    vacate(data, gpu->index);
    if (block->data != data) {
        list_remove(&block->lodgers, &data->berths[gpu->index].of_block);
        return;
    }
    LIST_EACH (struct berth, berth, &block->lodgers, of_block)
        vacate(berth->data, gpu->index);
    block->lodgers = (struct list){0};
    if (block->is_home) {
        free(block);
        return;
    }
    list_remove(&gpu->pool.copies, &block->node);
    pool_give(&gpu->pool, block);
}
