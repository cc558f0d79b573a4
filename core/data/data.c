/* Makes and frees buffers and their parts. */
#include "core/data/data.h"

#include "core/base/sized.h"
#include "core/memory/evict.h"
#include "core/memory/host.h"
#include "core/trace/trace.h"

#include <stdlib.h>

heddle_status data_lock(heddle_data *handle, struct data **data)
{
    *data = handle_slot(handle);
    return handle_lock(handle, "data", "it, or what it is a part of, was unregistered");
}

void buffer_unlist(struct buffer *buffer)
{
    if (buffer->is_listed)
        boxes_remove(&buffer->whole->slot.runtime->registered, &buffer->addresses);
    buffer->is_listed = false;
}

static void free_handle(struct data *data)
{
    heddle_runtime *runtime = data->slot.runtime;
    struct buffer *buffer = data->buffer;
    lock_take(&runtime->residency);
    evict_unsaved(data);
    pieces_uncover(data);
    lock_give(&runtime->residency);
    if (data->parent)
        list_remove(&data->parent->parts, &data->of_parent);
    if (buffer->whole == data) {
        buffer_deallocate(buffer);
        buffer_unlist(buffer);
        poke(&runtime->buffer_count, peek(&runtime->buffer_count) - 1);
        pieces_destroy(runtime, buffer);
        free(buffer);
    }
    free(data->berths);
    data->buffer = NULL;
    if (slot_is_reusable(&data->slot))
        slab_give(&runtime->data, data);
}

struct data *data_innermost(struct data *data)
{
    while (data->parts.first)
        data = CONTAINER(data->parts.first, struct data, of_parent);
    return data;
}

struct data *data_next(struct data *part)
{
    return part->of_parent.next ? data_innermost(CONTAINER(part->of_parent.next, struct data, of_parent))
                                : part->parent;
}

void data_destroy(struct data *data)
{
    for (struct data *part = data_innermost(data), *next; part != data; part = next) {
        next = data_next(part);
        free_handle(part);
    }
    free_handle(data);
}

/* The first handle on a buffer owns it, even if this fails. */
static struct data *create_handle(heddle_runtime *runtime, struct buffer *buffer, struct box box)
{
    struct data *data = slot_take(&runtime->data, runtime);
    if (!data) {
        if (!buffer->whole)
            free(buffer);
        return NULL;
    }
    memset(&data->buffer, 0, sizeof *data - offsetof(struct data, buffer));
    data->buffer = buffer;
    data->box = box;
    poke(&data->next_use, NO_NEXT_USE);
    if (!buffer->whole) {
        buffer->whole = data;
        poke(&runtime->buffer_count, peek(&runtime->buffer_count) + 1);
        buffer->is_listed = !buffer->is_temporary && buffer->bytes > 0;
        if (buffer->is_listed)
            boxes_insert(&runtime->registered, &buffer->addresses);
    }
    if (runtime->gpu_count > 0)
        data->berths = calloc((size_t)runtime->gpu_count, sizeof(struct berth));
    lock_take(&runtime->residency);
    bool is_made =
        (data->berths || runtime->gpu_count == 0) && pieces_cover(data) && (!buffer->home || lodging_enter_home(data));
    lock_give(&runtime->residency);
    if (is_made)
        return data;
    free_handle(data);
    return NULL;
}

static size_t span_bytes(const heddle_view *view)
{
    return view->rows && view->columns ? ((view->columns - 1) * view->stride + view->rows) * view->element_size : 0;
}

struct data *data_create(heddle_runtime *runtime, const heddle_view *view, struct gpu *home, bool is_temporary)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = (struct buffer){.base = view->ptr,
                              .stride = view->stride,
                              .lent_stride = view->stride,
                              .element_size = view->element_size,
                              .bytes = span_bytes(view),
                              .is_temporary = is_temporary,
                              .addresses.box = box_of_bytes(view->ptr, span_bytes(view))};
    if (home && buffer->bytes > 0) { /* The host's copy will have no gaps. */
        buffer->home = home;
        buffer->stride = view->rows;
        buffer->bytes = view->rows * view->columns * view->element_size;
        poke(&buffer->base, NULL);
        poke(&buffer->has_travelled, true);
    }
    return create_handle(runtime, buffer, (struct box){.high = {[COLUMNS] = view->columns, [ROWS] = view->rows}});
}

/* Fills in the defaults. */
static heddle_status check_shape(heddle_view *view, bool is_temporary)
{
    if (is_temporary && (view->ptr || view->stride))
        return fail(HEDDLE_INVALID, "a temporary has no ptr or stride; register memory of your own instead");
    view->columns = view->columns ? view->columns : 1;
    view->stride = view->stride ? view->stride : view->rows;
    if (view->rows == 0)
        return HEDDLE_OK;
    if (view->element_size == 0)
        return fail(HEDDLE_INVALID, "the view's element_size is 0; set it to the bytes of one element");
    if (!is_temporary && !view->ptr)
        return fail(HEDDLE_INVALID, "the view's ptr is NULL; use heddle_data_temporary() to have Heddle allocate");
    if (view->stride < view->rows)
        return fail(HEDDLE_INVALID, "the view's stride, %zu, is less than its %zu rows; matrices are column-major",
                    view->stride, view->rows);
    size_t bytes;
    if (__builtin_mul_overflow(view->columns, view->stride, &bytes) ||
        __builtin_mul_overflow(bytes, view->element_size, &bytes) || bytes > PTRDIFF_MAX ||
        __builtin_add_overflow(bytes, (size_t)view->ptr, &bytes))
        return fail(HEDDLE_INVALID, "%zu columns of %zu elements of %zu bytes overflow the address space",
                    view->columns, view->stride, view->element_size);
    return HEDDLE_OK;
}

/* Whether any column of the view meets the bytes from `start` to `end`. */
static bool meets(const heddle_view *view, size_t start, size_t end)
{
    size_t base = (size_t)view->ptr, pitch = view->stride * view->element_size, width = view->rows * view->element_size;
    size_t first = start < base + width ? 0 : (start - base - width) / pitch + 1; /* That ends after `start`. */
    return first < view->columns && base + first * pitch < end;
}

static bool shares_bytes(struct box_node *node, void *view)
{
    heddle_view live = buffer_lent_view(CONTAINER(node, struct buffer, addresses));
    const heddle_view *a = &live, *b = view;
    size_t pitch_a = a->stride * a->element_size, pitch_b = b->stride * b->element_size;
    /* With equal pitches, the first column of whichever starts later stands for all of its columns. */
    if (pitch_a == pitch_b ? (size_t)a->ptr < (size_t)b->ptr : a->columns > b->columns) {
        a = view;
        b = &live;
    }
    for (size_t column = 0; column < (pitch_a == pitch_b ? 1 : a->columns); column++) {
        size_t start = (size_t)a->ptr + column * a->stride * a->element_size;
        if (meets(b, start, start + a->rows * a->element_size))
            return true;
    }
    return false;
}

/* A wrong guess here would crash whichever worker first touched the memory. */
static heddle_status check_place(heddle_runtime *runtime, int gpu, const heddle_view *view)
{
    if (runtime->gpu_count == 0 || !runtime->driver->locate || !view->ptr || view->rows == 0)
        return HEDDLE_OK;
    const struct gpu *asked = &runtime->gpus[gpu == HEDDLE_HOST ? 0 : gpu];
    enum whose place = asked->driver->locate(asked->device, view->ptr);
    if (gpu == HEDDLE_HOST && place != HOSTS_MEMORY)
        return fail(HEDDLE_INVALID, "%p is a GPU's memory; register it with heddle_data_register_on()", view->ptr);
    if (gpu != HEDDLE_HOST && (place != OWN_MEMORY ||
                               asked->driver->locate(asked->device, (char *)view->ptr + span_bytes(view) - 1) != place))
        return fail(HEDDLE_INVALID,
                    "the %zu bytes at %p are not all memory of gpu %d, which is card %d; check the "
                    "view's shape and the GPU's number",
                    span_bytes(view), view->ptr, gpu, asked->card_number);
    return HEDDLE_OK;
}

static heddle_status create_buffer(heddle_runtime *runtime, int gpu, const heddle_view *given, size_t size,
                                   bool is_temporary, heddle_data **handle)
{
    heddle_view view;
    heddle_status status = runtime_check(runtime);
    if (status || (status = sized_read(&view, sizeof view, given, size, "heddle_view")) ||
        (status = check_shape(&view, is_temporary)) || (status = gpus_check_index(runtime, gpu)) ||
        (status = check_place(runtime, gpu, &view)))
        return status;
    if (!handle)
        return fail(HEDDLE_INVALID, "there is nowhere to put the data handle: the pointer is NULL");

    lock_take(&runtime->order);
    struct box addresses = box_of_bytes(view.ptr, span_bytes(&view));
    struct box_node *other =
        is_temporary || view.rows == 0 ? NULL : boxes_find(runtime->registered, &addresses, shares_bytes, &view);
    struct data *data =
        other ? NULL : data_create(runtime, &view, gpu == HEDDLE_HOST ? NULL : &runtime->gpus[gpu], is_temporary);
    if (data)
        *handle = slot_handle(&data->slot);
    else if (other)
        status = fail(HEDDLE_INVALID,
                      "the memory at %p overlaps the buffer registered at %#zx; unregister that first, or take a "
                      "rectangle of it with heddle_data_part()",
                      view.ptr, other->box.low[0]);
    else
        status = fail_no_memory("a data handle");
    lock_give(&runtime->order);
    return status;
}

heddle_status heddle_data_register_sized(heddle_runtime *runtime, const heddle_view *view, size_t size,
                                         heddle_data **data)
{
    return create_buffer(runtime, HEDDLE_HOST, view, size, false, data);
}

heddle_status heddle_data_register_on_sized(heddle_runtime *runtime, int gpu, const heddle_view *view, size_t size,
                                            heddle_data **data)
{
    return create_buffer(runtime, gpu, view, size, false, data);
}

heddle_status heddle_data_temporary_sized(heddle_runtime *runtime, const heddle_view *shape, size_t size,
                                          heddle_data **data)
{
    return create_buffer(runtime, HEDDLE_HOST, shape, size, true, data);
}

heddle_status heddle_data_view_sized(heddle_data *data, heddle_view *view, size_t size)
{
    struct data *locked;
    heddle_status status = data_lock(data, &locked);
    if (status)
        return status;
    heddle_view ours = data_host_view(locked);
    lock_give(&locked->slot.runtime->order);
    return sized_write(view, size, &ours, sizeof ours, "heddle_view");
}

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
        rows && columns ? create_handle(runtime, parent->buffer, box) : data_create(runtime, &empty, NULL, false);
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
            free_handle(handle_slot(tiles[i]));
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
