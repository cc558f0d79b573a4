/* Finds an access's predecessors among a buffer's regions, and leaves the regions as they are after it. */
#include "core/data/data.h"

#include <stdlib.h>

enum {
    LEAST_JOINED = 8, /* Regions in a subtree. */
    /* More than a box has neighbours in three dimensions. Within this, regions are left as they are for the next round
     * of the same accesses, and past it they are tidied. */
    FEW = 32
};

static struct region *region_of(struct box_node *node)
{
    return CONTAINER(node, struct region, place);
}

static struct region *region_create(struct boxes *set, const struct box *box)
{
    struct region *region = calloc(1, sizeof *region);
    if (region)
        region->place.box = *box;
    if (region && set)
        boxes_insert(set, &region->place);
    return region;
}

static void detach(struct region *region)
{
    if (region->handle)
        *(region->handle->writer == region ? &region->handle->writer : &region->handle->reader) = NULL;
    region->handle = NULL;
}

static void region_free(struct box_node *node, void *order)
{
    struct graph *graph = ((struct dependencies *)order)->graph;
    detach(region_of(node));
    chain_destroy(graph, &region_of(node)->chain);
    epoch_drop(graph, region_of(node)->join);
    free(node);
}

static bool is_spent(struct box_node *node, void *unused)
{
    (void)unused;
    const struct chain *chain = &region_of(node)->chain;
    return !chain_is_in_the_way(chain, HEDDLE_WRITE) && !(chain->current && peek(&chain->current->invalid)) &&
           !chain->is_given_back;
}

static void touch(struct dependencies *order, struct boxes *set, struct region *region)
{
    if (order->has_joins)
        boxes_touch(set, &region->place);
}

/* Moves the reads at the end of a writer's chain among the readers. */
static bool spill_reads(struct dependencies *order, struct region *writer)
{
    if (writer->chain.mode != HEDDLE_READ)
        return true;
    struct region *reader = region_create(NULL, &writer->place.box);
    if (!reader)
        return false;
    boxes_insert(&order->readers, &reader->place);
    reader->chain = writer->chain;
    reader->chain.previous = NULL;
    writer->chain = (struct chain){.current = writer->chain.previous};
    return true;
}

static struct box_node *clone_reader(struct box_node *node, void *unused)
{
    (void)unused;
    struct region *region = region_of(node), *clone = region_create(NULL, &node->box);
    if (!clone)
        return NULL;
    detach(region);
    chain_seal(&region->chain);
    clone->chain.current = epoch_keep(region->chain.current);
    clone->visits = region->visits;
    return &clone->place;
}

static struct box_node *clone_writer(struct box_node *node, void *order)
{
    return spill_reads(order, region_of(node)) ? clone_reader(node, NULL) : NULL;
}

static struct box_node *clone_blank(struct box_node *node, void *unused)
{
    (void)node, (void)unused;
    return malloc(sizeof *node);
}

/* ---- Waiting for regions ---- */

void plan_add_edge(struct plan *plan, struct epoch *epoch, bool reads)
{
    if (!epoch_matters(epoch, reads))
        return;
    if (ARRAY_ADD(plan->edges, (struct edge){epoch, reads}))
        epoch_keep(epoch);
    else
        plan->is_short = true;
}

static void drop_edges(struct plan *plan, int from)
{
    while (plan->edges.count > from)
        epoch_drop(plan->store->graph, plan->edges.items[--plan->edges.count].epoch);
}

static void add_ordering(struct plan *plan, struct region *region, int mode, bool is_afresh)
{
    plan->is_short |= !region || !ARRAY_ADD(plan->orderings, (struct ordering){&region->chain, mode, is_afresh});
}

static void add_change(struct plan *plan, struct change change)
{
    if (ARRAY_ADD(plan->changes, change))
        return;
    plan->is_short = true;
    free(change.writer);
    free(change.blank);
}

/* Several of a task's writes may meet the same one. */
static void drop_reader(struct plan *plan, struct dependencies *order, struct region *reader)
{
    if (!reader->is_dropped)
        add_change(plan, (struct change){order, .reader = reader});
    reader->is_dropped = !plan->is_short;
}

/* One access's walk over one set. */
struct walk {
    struct plan *plan;
    struct dependencies *order;
    const struct box *box;
    int mode;
    bool is_of_writers;
    bool consumes; /* The readers that it covers need not be waited for again. */
    int seen;
    ARRAY(struct region *) worn;
};

/* Of a writer, this is its last write. */
static void await_region(struct walk *walk, struct region *region)
{
    bool is_read = walk->is_of_writers && region->chain.mode == HEDDLE_READ;
    if (!is_read)
        chain_seal(&region->chain);
    plan_add_edge(walk->plan, is_read ? region->chain.previous : region->chain.current, walk->is_of_writers);
}

/* The recursion is as deep as the tree. NOLINTBEGIN(misc-no-recursion) */
static void await_subtree(struct walk *walk, struct box_node *node)
{
    struct plan *plan = walk->plan;
    struct region *region = region_of(node);
    if (node->count >= LEAST_JOINED && !node->has_changed) {
        plan_add_edge(plan, region->join, walk->is_of_writers);
        return;
    }
    int first = plan->edges.count;
    await_region(walk, region);
    for (int side = 0; side < 2; side++)
        if (node->child[side])
            await_subtree(walk, node->child[side]);
    int count = plan->edges.count - first;
    if (node->count < LEAST_JOINED || plan->is_short)
        return;
    epoch_drop(plan->work->graph, region->join);
    region->join = count > 1    ? order_join(plan->work, &plan->store->join, plan->edges.items + first, (size_t)count)
                   : count == 1 ? epoch_keep(plan->edges.items[first].epoch)
                                : NULL;
    if (count > 0 && !region->join)
        return;
    node->has_changed = false;
    walk->order->has_joins = true;
    drop_edges(plan, first);
    plan_add_edge(plan, region->join, walk->is_of_writers);
}

static void await_overlapping(struct walk *walk, struct box_node *node)
{
    for (; node && box_overlaps(&node->bounds, walk->box); node = node->child[1]) {
        if (node->count >= LEAST_JOINED && box_overlaps(&node->core, walk->box) &&
            !(walk->consumes && box_contains(walk->box, &node->bounds))) {
            await_subtree(walk, node);
            return;
        }
        await_overlapping(walk, node->child[0]);
        if (!box_overlaps(&node->box, walk->box))
            continue;
        struct region *region = region_of(node);
        await_region(walk, region);
        walk->seen++;
        if (walk->consumes && box_contains(walk->box, &node->box))
            drop_reader(walk->plan, walk->order, region);
        else if (walk->consumes && ++region->visits > FEW)
            (void)ARRAY_ADD(walk->worn, region); // NOLINT(bugprone-sizeof-expression): the items are pointers.
    }
}
/* NOLINTEND(misc-no-recursion) */

static void await_writers(struct plan *plan, struct dependencies *order, const struct box *box)
{
    await_overlapping(&(struct walk){plan, order, box, .is_of_writers = true}, order->writers.root);
}

/* A reader that writes keep meeting goes once it is over. Where they meet many, each cuts its box out of it. */
static void await_readers(struct plan *plan, struct dependencies *order, const struct box *box, bool consumes)
{
    struct walk walk = {plan, order, box, .consumes = consumes};
    await_overlapping(&walk, order->readers.root);
    ARRAY_EACH (struct region *, worn, walk.worn)
        if (epoch_is_done((*worn)->chain.current) ||
            (walk.seen > FEW / 2 && region_cut(&order->readers, &(*worn)->place, box, clone_reader, NULL)))
            drop_reader(plan, order, *worn);
    free(walk.worn.items);
}

/* ---- The ways to access a box ---- */

/* The writer with exactly that box, which is made if nothing is in its way; or NULL. */
static struct region *find_exact(struct dependencies *order, const struct box *box, struct data *handle)
{
    struct box_node *node = boxes_find(&order->writers, box, NULL, NULL);
    struct region *region = !node                         ? region_create(&order->writers, box)
                            : box_equals(&node->box, box) ? region_of(node)
                                                          : NULL;
    if (region && handle && !region->handle) {
        region->handle = handle;
        handle->writer = region;
    }
    return region;
}

/* A reader that a write has sealed can start afresh, since the new read comes after that write. */
static void read_across(struct plan *plan, struct dependencies *order, const struct box *box, struct data *handle,
                        int mode)
{
    await_writers(plan, order, box);
    struct region *reader = handle ? handle->reader : NULL;
    bool is_sealed = reader && !reader->chain.mode;
    if (is_sealed && reader->bare_seals != order->bare_seals) {
        detach(reader);
        reader = NULL;
    } else if (is_sealed) {
        touch(order, &order->readers, reader);
    }
    if (!reader && (reader = region_create(&order->readers, box)) && handle) {
        reader->handle = handle;
        handle->reader = reader;
    }
    if (reader) {
        reader->visits = 0;
        reader->bare_seals = order->bare_seals;
    }
    add_ordering(plan, reader, mode, is_sealed);
}

static bool await_current(struct box_node *node, void *argument)
{
    const struct walk *walk = argument;
    const struct chain *chain = &region_of(node)->chain;
    plan_add_edge(walk->plan, chain->current, walk->mode & HEDDLE_READ); /* The commit seals it. */
    return walk->plan->is_short;
}

static void write_across(struct plan *plan, struct dependencies *order, const struct box *box, struct data *handle,
                         int mode)
{
    struct box_node *former = boxes_find(&order->writers, box, NULL, NULL);
    struct data *overwritten = former ? region_of(former)->handle : NULL;
    plan->is_short |= !regions_cut(&order->writers, box, clone_writer, order);
    boxes_find(&order->writers, box, await_current, &(struct walk){plan, .mode = mode});
    struct region *writer = region_create(NULL, box);
    if (writer)
        writer->handle = handle;
    add_ordering(plan, writer, mode, false);
    add_change(plan, (struct change){order, *box, .writer = writer, .overwritten = overwritten});
}

static bool join_chain(struct box_node *node, void *argument)
{
    struct walk *walk = argument;
    touch(walk->order, &walk->order->writers, region_of(node));
    add_ordering(walk->plan, region_of(node), walk->mode, false);
    return walk->plan->is_short;
}

static bool is_one_too_many(struct box_node *node, void *argument)
{
    (void)node;
    return ++((struct walk *)argument)->seen > FEW;
}

static bool cut_along_sibling(struct box_node *node, void *argument)
{
    struct walk *walk = argument;
    struct box common = box_common(&node->box, walk->box);
    regions_cut(&walk->order->writers, &common, clone_writer, walk->order);
    return is_one_too_many(node, walk);
}

static bool is_spent_inside(struct box_node *node, void *walk)
{
    return box_contains(((struct walk *)walk)->box, &node->box) && is_spent(node, NULL);
}

static void region_free_in_walk(struct box_node *node, void *walk)
{
    region_free(node, ((struct walk *)walk)->order);
}

/* A cut ends a run of commuting tasks, so theirs is cut beforehand where their handle's siblings will need it. */
static void write_each(struct plan *plan, struct dependencies *order, const struct box *box, const struct data *handle,
                       int mode)
{
    struct boxes *writers = &order->writers;
    struct walk walk = {plan, order, box, .mode = mode};
    box_list gaps = {0};
    if (mode != HEDDLE_COMMUTE || boxes_find(writers, box, is_one_too_many, &walk))
        boxes_take(writers, box, is_spent_inside, region_free_in_walk, &walk);
    plan->is_short |=
        !regions_cut(writers, box, clone_writer, order) || !regions_find_gaps(writers, box, NULL, NULL, &gaps);
    ARRAY_EACH (struct box, gap, gaps)
        plan->is_short = plan->is_short || !region_create(writers, gap);
    free(gaps.items);
    walk.seen = 0;
    if (mode == HEDDLE_COMMUTE && handle && handle->parent && handle->parent->has_overlapping_parts)
        boxes_find(&handle->parent->parts, box, cut_along_sibling, &walk);
    boxes_find(writers, box, join_chain, &walk);
}

static void wait_only(struct plan *plan, struct dependencies *order, const struct box *box)
{
    struct box_node *node = boxes_find(&order->writers, box, NULL, NULL);
    if (node && box_equals(&node->box, box) && !is_spent(node, NULL))
        plan->is_short |= !spill_reads(order, region_of(node));
    await_writers(plan, order, box);
    await_readers(plan, order, box, false);
    order->bare_seals++;
}

static void change_value(struct plan *plan, struct dependencies *order, const struct box *box, bool is_discard)
{
    struct change change = {order, *box, .blank = is_discard ? malloc(sizeof *change.blank) : NULL, .has_blank = true};
    plan->is_short |= (is_discard && !change.blank) || !regions_cut(&order->blank, box, clone_blank, NULL);
    add_change(plan, change);
}

static void gather_inexact(struct plan *plan, struct dependencies *order, const struct box *box, struct data *handle,
                           int mode, enum manner manner)
{
    bool is_precut = mode == HEDDLE_COMMUTE && handle && handle->parent && handle->parent->has_overlapping_parts;
    struct region *exact = is_precut ? NULL : find_exact(order, box, handle);
    if (exact) {
        if (mode & HEDDLE_WRITE)
            touch(order, &order->writers, exact);
        add_ordering(plan, exact, mode, false);
    } else if (!(mode & HEDDLE_WRITE)) {
        read_across(plan, order, box, handle, mode);
    } else if (manner == MAY_LEAVE || mode & (MODE_COMMUTES | MODE_REDUCES)) {
        write_each(plan, order, box, handle, mode);
    } else {
        write_across(plan, order, box, handle, mode);
    }
    if (boxes_count(&order->writers) + boxes_count(&order->readers) > 2 * order->swept + FEW)
        add_change(plan, (struct change){.order = order});
}

void plan_gather(struct plan *plan, struct dependencies *order, const struct box *box, struct data *handle, int mode,
                 enum manner manner)
{
    order->accesses++;
    if (manner == WAITING_ONLY) {
        wait_only(plan, order, box);
        return;
    }
    if (handle && handle->writer) {
        if (mode & HEDDLE_WRITE)
            touch(order, &order->writers, handle->writer);
        add_ordering(plan, handle->writer, mode, false);
    } else {
        gather_inexact(plan, order, box, handle, mode, manner);
    }
    if (mode & HEDDLE_WRITE && order->readers.root) {
        add_change(plan, (struct change){.order = order}); /* So that a failure knows that it has sealed some. */
        await_readers(plan, order, box, !(mode & (MODE_COMMUTES | MODE_REDUCES)));
    }
    if (manner == DISCARDING || (mode == HEDDLE_WRITE && !dependencies_have_value(order, box)))
        change_value(plan, order, box, manner == DISCARDING);
}

/* ---- After the gathering ---- */

__attribute__((noinline)) void plan_commit(struct plan *plan)
{
    ARRAY_EACH (struct change, change, plan->changes) {
        struct dependencies *order = change->order;
        if (change->writer) {
            boxes_take(&order->writers, &change->box, NULL, region_free, change->order);
            boxes_insert(&order->writers, &change->writer->place);
            if (change->writer->handle)
                change->writer->handle->writer = change->writer;
        } else if (change->reader) {
            boxes_remove(&order->readers, &change->reader->place);
            region_free(&change->reader->place, change->order);
        } else if (change->has_blank) {
            regions_free(&order->blank, &change->box);
        }
        if (change->blank) {
            change->blank->box = change->box;
            regions_insert_merged(&order->blank, change->blank, NULL, NULL);
        }
    }
}

static bool is_unused(struct box_node *node, void *unused)
{
    return !region_of(node)->handle && is_spent(node, unused);
}

/* Each time that the regions have doubled, so that it costs each of them a constant. */
static void sweep(struct dependencies *order)
{
    if (boxes_count(&order->writers) + boxes_count(&order->readers) <= 2 * order->swept + FEW)
        return;
    boxes_take(&order->writers, NULL, is_unused, region_free, order);
    boxes_take(&order->readers, NULL, is_unused, region_free, order);
    order->swept = (unsigned)(boxes_count(&order->writers) + boxes_count(&order->readers));
}

__attribute__((noinline)) void plan_end(struct plan *plan, bool is_committed)
{
    drop_edges(plan, 0);
    ARRAY_EACH (struct change, change, plan->changes) {
        if (is_committed) {
            sweep(change->order);
            continue;
        }
        change->order->bare_seals++;
        if (change->reader)
            change->reader->is_dropped = false;
        free(change->writer);
        free(change->blank);
    }
    plan->orderings.count = plan->changes.count = 0;
    plan->is_short = false;
    plan->reach = 0;
}

struct inquiry {
    bool (*test)(const struct chain *chain, int mode);
    int mode;
};

static bool passes(struct box_node *node, void *argument)
{
    const struct inquiry *inquiry = argument;
    return inquiry->test(&region_of(node)->chain, inquiry->mode);
}

bool dependencies_any(const struct dependencies *order, const struct box *box, int mode,
                      bool (*test)(const struct chain *chain, int mode))
{
    struct inquiry inquiry = {test, mode};
    return boxes_find(&order->writers, box, passes, &inquiry) ||
           (mode & HEDDLE_WRITE && boxes_find(&order->readers, box, passes, &inquiry));
}

static bool mark(struct box_node *node, void *is_given_back)
{
    region_of(node)->chain.is_given_back = *(bool *)is_given_back;
    return false;
}

void dependencies_give_back(struct dependencies *order, const struct box *box, bool is_given_back)
{
    boxes_find(&order->writers, box, mark, &is_given_back);
}

static bool is_kept(struct box_node *node, void *volume)
{
    *(size_t *)volume += box_volume(&node->box);
    return !region_of(node)->chain.is_given_back;
}

bool dependencies_are_given_back(const struct dependencies *order, const struct box *box)
{
    size_t volume = 0;
    return !boxes_find(&order->writers, box, is_kept, &volume) && volume == box_volume(box) && !order->readers.root;
}

/* Its first region is invalid, which an acquire that is given up passes on. */
bool dependencies_start_blank(struct buffer *buffer)
{
    struct region *region = region_create(&buffer->order.writers, &buffer->box);
    struct box_node *blank = region ? malloc(sizeof *blank) : NULL;
    if (!blank)
        return false;
    epoch_init_invalid(&buffer->unwritten, CAUSE_DISCARDED);
    region->chain.current = epoch_keep(&buffer->unwritten);
    blank->box = buffer->box;
    boxes_insert(&buffer->order.blank, blank);
    return true;
}

static void forget(struct buffer *buffer, struct boxes *set, struct region *region)
{
    if (!region)
        return;
    detach(region);
    if (!is_spent(&region->place, NULL))
        return;
    boxes_remove(set, &region->place);
    region_free(&region->place, &buffer->order);
}

void dependencies_forget(struct data *handle)
{
    forget(handle->buffer, &handle->buffer->order.writers, handle->writer);
    forget(handle->buffer, &handle->buffer->order.readers, handle->reader);
}

void dependencies_destroy(struct dependencies *order)
{
    boxes_take(&order->writers, NULL, NULL, region_free, order);
    boxes_take(&order->readers, NULL, NULL, region_free, order);
    regions_free(&order->blank, NULL);
}
