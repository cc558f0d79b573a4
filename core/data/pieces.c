/* Cuts a buffer into pieces along the edges of its handles. A cut copies a piece's history, so tasks need not wait. */
#include "core/data/data.h"

#include "core/memory/pool.h"

#include <stdlib.h>
#include <string.h>

size_t buffer_reader_count(const heddle_runtime *runtime, const struct buffer *buffer)
{
    return (size_t)runtime->gpu_count * (buffer->bytes > 0 ? 1 : COMPUTE_STREAMS);
}

static size_t piece_size(const struct data *data)
{
    return sizeof(struct piece) + buffer_reader_count(data->slot.runtime, data->buffer) * sizeof(stamp);
}

static size_t cover_size(const struct data *data)
{
    return sizeof(struct cover) + (size_t)data->slot.runtime->gpu_count * sizeof(stamp);
}

/* Links it to the piece, and as yet not to the handle. */
static struct cover *cover_create(struct data *data, struct piece *piece, const struct cover *like)
{
    struct cover *cover = calloc(1, cover_size(data));
    if (!cover)
        return NULL;
    if (like)
        memcpy(cover, like, cover_size(data));
    cover->data = data;
    cover->piece = piece;
    list_append(&piece->covers, &cover->of_piece);
    return cover;
}

static void cover_attach(struct cover *cover)
{
    cover->next = cover->data->covers;
    cover->data->covers = cover;
    cover->data->piece_count++;
}

static void piece_free(struct piece *piece)
{
    LIST_EACH (struct cover, cover, &piece->covers, of_piece)
        free(cover);
    free(piece->usage);
    free(piece);
}

/* The piece keeps what is before `at` along the axis, and a new one gets the rest. */
static bool cut(struct data *data, struct piece *piece, int axis, size_t at)
{
    struct piece *rest = malloc(piece_size(data));
    if (!rest)
        return false;
    memcpy(rest, piece, piece_size(data));
    rest->covers = (struct list){0};
    size_t usage_size = (size_t)data->slot.runtime->gpu_count * sizeof *piece->usage;
    if (piece->usage && !(rest->usage = malloc(usage_size))) {
        free(rest);
        return false;
    }
    if (piece->usage)
        memcpy(rest->usage, piece->usage, usage_size);
    LIST_EACH (struct cover, cover, &piece->covers, of_piece)
        if (!cover_create(cover->data, rest, cover)) {
            piece_free(rest);
            return false;
        }
    LIST_EACH (struct cover, cover, &rest->covers, of_piece)
        cover_attach(cover);

    chain_fork(&piece->chain, &rest->chain);
    boxes_remove(&data->buffer->pieces, &piece->place);
    piece->place.box.high[axis] = rest->place.box.low[axis] = at;
    boxes_insert(&data->buffer->pieces, &piece->place);
    boxes_insert(&data->buffer->pieces, &rest->place);
    return true;
}

/* Cuts every piece that the handle's edge at `at` runs through. */
static bool cut_along(struct data *data, int axis, size_t at)
{
    struct box edge = data->box; /* Of no width, so it overlaps only what lies on both sides. */
    edge.low[axis] = edge.high[axis] = at;
    for (struct box_node *node; (node = boxes_find(data->buffer->pieces, &edge, NULL, NULL));)
        if (!cut(data, CONTAINER(node, struct piece, place), axis, at))
            return false;
    return true;
}

static bool fails_to_cover(struct box_node *node, void *data)
{
    struct cover *cover = cover_create(data, CONTAINER(node, struct piece, place), NULL);
    if (cover)
        cover_attach(cover);
    return !cover;
}

bool pieces_cover(struct data *data)
{
    struct buffer *buffer = data->buffer;
    if (!buffer->pieces) {
        struct piece *piece = calloc(1, piece_size(data));
        if (!piece)
            return false;
        piece->place.box = data->box;
        piece->has_value = !buffer->is_temporary || buffer->bytes == 0;
        piece->is_on_host = !buffer->home;
        boxes_insert(&buffer->pieces, &piece->place);
        return !fails_to_cover(&piece->place, data);
    }
    for (int axis = 0; axis < 2; axis++)
        if (!cut_along(data, axis, data->box.low[axis]) || !cut_along(data, axis, data->box.high[axis]))
            return false;
    return !boxes_find(buffer->pieces, &data->box, fails_to_cover, data);
}

void pieces_uncover(struct data *data)
{
    while (data->covers) {
        struct cover *cover = data->covers;
        data->covers = cover->next;
        list_remove(&cover->piece->covers, &cover->of_piece);
        free(cover);
    }
}

void pieces_destroy(heddle_runtime *runtime, struct buffer *buffer)
{
    while (buffer->pieces) {
        struct piece *piece = CONTAINER(buffer->pieces, struct piece, place);
        boxes_remove(&buffer->pieces, &piece->place);
        chain_destroy(runtime, &piece->chain);
        piece_free(piece);
    }
}
