/* Makes handles on rectangles of a buffer: one part, or a grid of tiles. */
#include "core/data/data.h"
#include "core/trace/trace.h"

/* An empty part overlaps nothing, so it is a buffer of its own, tied to its parent only for unregistering. */
static heddle_status create_part(struct data *parent, size_t row, size_t column, size_t rows, size_t columns,
                                 heddle_data **handle)
{
    heddle_runtime *runtime = parent->slot.runtime;
    row += parent->box.low[ROWS];
    column += parent->box.low[COLUMNS];
    struct box box = {.low = {[COLUMNS] = column, [ROWS] = row},
                      .high = {[COLUMNS] = column + columns, [ROWS] = row + rows}};
    heddle_view empty = {NULL, rows, columns, rows, parent->buffer->element_size};
    struct data *part =
        rows && columns ? data_create_handle(runtime, parent->buffer, box) : data_create(runtime, &empty, NULL, false);
    if (!part)
        return fail_no_memory("a data handle");
    part->parent = parent;
    list_append(&parent->parts, &part->of_parent);
    if (runtime->trace)
        trace_part(part);
    *handle = slot_handle(&part->slot);
    return HEDDLE_OK;
}

heddle_status heddle_data_part(heddle_data *parent, size_t row, size_t column, size_t rows, size_t columns,
                               heddle_data **part)
{
    struct data *data;
    heddle_status status = data_lock(parent, &data);
    if (status)
        return status;
    size_t height = data_rows(data), width = data_columns(data);
    if (!part)
        status = fail(HEDDLE_INVALID, "there is nowhere to put the part's handle: the pointer is NULL");
    else if (row > height || rows > height - row || column > width || columns > width - column)
        status = fail(HEDDLE_INVALID, "a part of %zu x %zu at (%zu, %zu) does not lie within its parent of %zu x %zu",
                      rows, columns, row, column, height, width);
    else
        status = create_part(data, row, column, rows, columns, part);
    lock_give(&data->slot.runtime->order);
    return status;
}

static heddle_status create_tiles(struct data *data, size_t rows, size_t columns, heddle_data **tiles, size_t capacity)
{
    if (rows == 0 || columns == 0)
        return fail(HEDDLE_INVALID, "tiles of %zu x %zu are empty; a vector's tiles have 1 column", rows, columns);
    size_t height = data_rows(data), width = data_columns(data);
    size_t down = height / rows + (height % rows > 0), across = width / columns + (width % columns > 0);
    if (down * across > (tiles ? capacity : 0))
        return fail(HEDDLE_INVALID, "there are %zu x %zu tiles, but the array has room for %zu", down, across,
                    tiles ? capacity : 0);
    for (size_t i = 0; i < down * across; i++) {
        size_t row = i % down * rows, column = i / down * columns;
        heddle_status status = create_part(data, row, column, rows < height - row ? rows : height - row,
                                           columns < width - column ? columns : width - column, &tiles[i]);
        while (status && i-- > 0) {
            slot_revoke(handle_slot(tiles[i]));
            data_destroy(handle_slot(tiles[i]));
        }
        if (status)
            return status;
    }
    return HEDDLE_OK;
}

heddle_status heddle_data_tile(heddle_data *parent, size_t rows, size_t columns, heddle_data **tiles, size_t capacity)
{
    struct data *data;
    heddle_status status = data_lock(parent, &data);
    if (status)
        return status;
    status = create_tiles(data, rows, columns, tiles, capacity);
    lock_give(&data->slot.runtime->order);
    return status;
}
