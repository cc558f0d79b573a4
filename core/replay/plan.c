/* Works out, once, what a graph's calls touch, and how they go on a GPU as one task. */
#include "core/replay/graph.h"

#include <stdlib.h>
#include <string.h>

/* ---- Footprints ---- */

struct tracer {
    struct footprint *footprint;
    uint64_t check;            /* Tells this footprint's pieces from all others. */
    int first_cell, first_use; /* Of the call at hand. */
    ARRAY(int) last_use;       /* Per cell. */
    /* What the pieces at hand are used for. */
    struct buffer *buffer;
    int mode;
    bool is_optional, is_partial;
};

bool cell_any_piece(const struct cell *cell, bool (*visit)(struct box_node *piece, void *argument), void *argument)
{
    if (memcmp(&cell->box, &cell->piece->place.box, sizeof cell->box) == 0)
        return visit(&cell->piece->place, argument);
    return boxes_find(cell->buffer->pieces, &cell->box, visit, argument);
}

static bool fails_to_trace(struct box_node *node, void *argument)
{
    struct tracer *tracer = argument;
    struct footprint *footprint = tracer->footprint;
    struct piece *piece = CONTAINER(node, struct piece, place);
    if (piece->last_user != tracer->check) {
        piece->last_user = tracer->check;
        piece->cell = footprint->cells.count;
        struct cell cell = {
            piece, tracer->buffer, node->box, (uint8_t)tracer->mode, tracer->is_optional, tracer->is_partial};
        if (!ARRAY_ADD(footprint->cells, cell) || !ARRAY_ADD(tracer->last_use, -1))
            return true;
    }
    /* Within a call, its uses have no order: a read counts even if a write came first. */
    struct cell *cell = &footprint->cells.items[piece->cell];
    int *last_use = &tracer->last_use.items[piece->cell];
    bool is_first_call = piece->cell >= tracer->first_cell;
    cell->mode |= is_first_call ? tracer->mode : tracer->mode & HEDDLE_WRITE;
    if (*last_use < tracer->first_use) { // NOLINT(clang-analyzer-core.NullDereference): a seen piece has a cell.
        *last_use = footprint->uses.count;
        if (!ARRAY_ADD(footprint->uses, (struct use){.cell = piece->cell}))
            return true;
    }
    footprint->uses.items[*last_use].mode |= tracer->mode | (tracer->is_optional ? HEDDLE_READ : 0);
    return false;
}

static bool trace_data(struct tracer *tracer, const struct data *data, int mode)
{
    tracer->buffer = data->buffer;
    tracer->mode = mode & HEDDLE_READ_WRITE;
    tracer->is_optional = tracer->is_partial = false;
    EACH_COVER (cover, data)
        if (fails_to_trace(&cover->piece->place, tracer))
            return false;
    return true;
}

static bool trace_call(struct tracer *tracer, const struct call *call)
{
    for (size_t i = 0; i < call->desc.arg_count; i++)
        if (!call->accesses[i].is_repeat && !trace_data(tracer, call->accesses[i].data, call->accesses[i].mode))
            return false;
    if (call->condition && !trace_data(tracer, handle_slot(call->condition), HEDDLE_READ))
        return false;
    for (size_t i = 0; i < call->body_count; i++)
        if (call->bodies[i])
            ARRAY_EACH (struct cell, cell, call->bodies[i]->graph->footprint.cells) {
                tracer->buffer = cell->buffer;
                tracer->mode = cell->mode;
                tracer->is_partial = cell->is_partial;
                tracer->is_optional = !cell->is_partial && (cell->is_optional || call->kind != CALL_LAUNCH);
                if (cell_any_piece(cell, fails_to_trace, tracer))
                    return false;
            }
    return true;
}

bool footprint_trace(struct footprint *footprint, heddle_runtime *runtime, struct call *calls, int count)
{
    struct tracer tracer = {.footprint = footprint, .check = ++runtime->checks};
    bool is_traced = true;
    for (int i = 0; is_traced && i < count; i++) {
        tracer.first_cell = footprint->cells.count;
        tracer.first_use = footprint->uses.count;
        is_traced = trace_call(&tracer, &calls[i]);
        calls[i].uses =
            (struct range){(uint32_t)tracer.first_use, (uint32_t)(footprint->uses.count - tracer.first_use)};
    }
    free(tracer.last_use.items);
    return is_traced;
}

void footprint_free(struct footprint *footprint)
{
    free(footprint->cells.items);
    free(footprint->uses.items);
}

/* ---- As one task on a GPU ---- */

/* Also numbers the handles, in each one's `first_arg`. */
static void drop_repeated_handles(struct graph *graph)
{
    uint64_t check = ++graph->slot.runtime->checks;
    int kept = 0;
    ARRAY_EACH (heddle_data *, handle, graph->handles) {
        struct data *data = handle_slot(*handle);
        if (data->last_check == check)
            continue;
        data->last_check = check;
        data->first_arg = (size_t)kept;
        graph->handles.items[kept++] = *handle;
    }
    graph->handles.count = kept;
}

/* The GPUs that could run it whole, as far as its calls go; and its accesses, from theirs. */
static device_set merge_calls(struct graph *graph)
{
    device_set fits = ~HOST_BIT;
    ARRAY_EACH (struct call, call, graph->calls) {
        if (call->kind != CALL_TASK || !call->desc.kernel->desc.is_capturable || call->desc.scratch ||
            call->flags & TASK_SETTLES || call->desc.kernel->desc.holds_successors)
            return 0;
        fits &= call->fits;
        for (const struct access *access = call->accesses; access < call->accesses + call->desc.arg_count; access++) {
            struct access *merged = &graph->accesses[access->data->first_arg];
            merged->mode |= merged->mode ? access->mode & HEDDLE_WRITE : access->mode;
        }
    }
    return fits;
}

/* Each handle has a block of its own on a GPU, so those that overlap must only be read. */
static device_set fit_data(const struct graph *graph, device_set fits)
{
    uint64_t check = ++graph->slot.runtime->checks;
    size_t bytes = 0;
    for (const struct access *access = graph->accesses; access < graph->accesses + graph->handles.count; access++) {
        bytes = pool_add_size(bytes, data_bytes(access->data));
        EACH_COVER (cover, access->data)
            if (piece_collides(cover->piece, check, access->mode & HEDDLE_WRITE))
                return 0;
    }
    return gpus_with_room(graph->slot.runtime, fits, bytes);
}

/* On each lane, the last call that wrote a cell and the last that used it, counted from 1. */
struct last_calls {
    int wrote[COMPUTE_STREAMS], used[COMPUTE_STREAMS];
};

static void find_waits(const struct graph *graph, struct call *call, const struct last_calls *cells)
{
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++) {
        call->waits[lane] = -1;
        RANGE_EACH (struct use, use, graph->footprint.uses, call->uses) {
            int last = (use->mode & HEDDLE_WRITE ? cells[use->cell].used : cells[use->cell].wrote)[lane] - 1;
            call->waits[lane] = last > call->waits[lane] ? last : call->waits[lane];
        }
    }
}

/* A call follows a predecessor that is last on its lane, or else takes the lane that has gone unused for longest. */
static bool choose_lanes(struct graph *graph)
{
    struct last_calls *cells = calloc((size_t)graph->footprint.cells.count + 1, sizeof *cells);
    int tails[COMPUTE_STREAMS] = {0};
    for (int i = 0; cells && i < graph->calls.count; i++) {
        struct call *call = &graph->calls.items[i];
        find_waits(graph, call, cells);
        int oldest = 0, followed = -1;
        for (int lane = 0; lane < COMPUTE_STREAMS; lane++) {
            oldest = tails[lane] < tails[oldest] ? lane : oldest;
            if (tails[lane] > 0 && call->waits[lane] == tails[lane] - 1 &&
                (followed < 0 || tails[lane] > tails[followed]))
                followed = lane;
        }
        call->lane = followed < 0 ? oldest : followed;
        call->waits[call->lane] = -1;
        for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
            if (call->waits[lane] >= 0)
                graph->calls.items[call->waits[lane]].is_awaited = true;
        tails[call->lane] = i + 1;
        graph->lane_count = call->lane >= graph->lane_count ? call->lane + 1 : graph->lane_count;
        RANGE_EACH (struct use, use, graph->footprint.uses, call->uses) {
            cells[use->cell].used[call->lane] = i + 1;
            if (use->mode & HEDDLE_WRITE)
                cells[use->cell].wrote[call->lane] = i + 1;
        }
    }
    bool has_chosen = cells;
    free(cells);
    return has_chosen;
}

bool graph_plan(struct graph *graph)
{
    heddle_runtime *runtime = graph->slot.runtime;
    drop_repeated_handles(graph);
    if (!footprint_trace(&graph->footprint, runtime, graph->calls.items, graph->calls.count))
        return false;
    ARRAY_EACH (struct data *, partial, graph->partials)
        if ((*partial)->recorded_in) /* Or its call was refused. */
            graph->footprint.cells.items[(*partial)->covers->piece->cell].is_partial = true;
    ARRAY_EACH (struct call, call, graph->calls)
        graph->most_uses = call->uses.count > graph->most_uses ? call->uses.count : graph->most_uses;
    if (runtime->gpu_count == 0 || graph->calls.count == 0 || graph->handles.count > HEDDLE_MAX_ARGS)
        return true;

    graph->accesses = calloc((size_t)graph->handles.count + 1, sizeof *graph->accesses);
    graph->captures = calloc((size_t)runtime->gpu_count, sizeof *graph->captures);
    if (!graph->accesses || !graph->captures)
        return false;
    for (int i = 0; i < graph->handles.count; i++)
        graph->accesses[i].data = handle_slot(graph->handles.items[i]);
    device_set fits = merge_calls(graph);
    graph->fits = fits ? fit_data(graph, fits) : 0;
    return !graph->fits || choose_lanes(graph);
}
