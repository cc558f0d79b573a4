/* Gets data to the memory that the program lent, for good or for the work of a stream. */
#include "core/memory/home.h"

#include "core/memory/validity.h"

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

struct fetch home_retreat(struct data *data)
{
    struct buffer *buffer = data->buffer;
    struct fetch fetch = {0};
    if (!peek(&buffer->has_travelled))
        return fetch;
    lock_take(&data->slot.runtime->residency);
    if (buffer->whole != data) {
        if (owns_a_block(data))
            fetch_to_host(&fetch, data, HEDDLE_READ);
    } else if (buffer_is_lent_by_host(buffer)) {
        fetch_to_host(&fetch, data, HEDDLE_READ_WRITE);
    } else {
        if (buffer->home)
            fetch_home(&fetch, data, HEDDLE_READ_WRITE, 0);
        fetch_to_host(&fetch, data, HEDDLE_WRITE);
        buffer->is_leaving = !buffer->home || !fetch.awaited;
    }
    lock_give(&data->slot.runtime->residency);
    return fetch;
}

struct fetch home_hand_out(struct data *data, int mode)
{
    struct gpu *home = data->buffer->home;
    struct fetch fetch = {0};
    lock_take(&home->runtime->residency);
    fetch_home(&fetch, data, mode, home->driver->is_virtual ? 0 : LANE_STAGED_IN);
    if (!fetch.status && !fetch.awaited && mode & HEDDLE_WRITE)
        EACH_COVER (cover, data)
            take_over((struct replica){cover, home});
    lock_give(&home->runtime->residency);
    return fetch;
}

void home_hand_in(struct data *data, int mode, stamp at)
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
