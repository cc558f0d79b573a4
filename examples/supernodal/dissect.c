/* Nested dissection, with the middle level of a breadth-first search as each separator. */
#include "examples/supernodal/dissect.h"

#include "examples/common/program.h"

#include <stdlib.h>
#include <string.h>

enum { NARROWEST_CUT = 8, UNSEEN = 0 };

struct dissection {
    size_t *start, *neighbours; /* Row i's neighbours are from `start[i]` up to `start[i + 1]`. */
    size_t *rows, *queue;       /* The order so far, and the next. */
    size_t *level;              /* UNSEEN only in the part that is being searched. */
    struct ordering ordering;
};

static void list_neighbours(struct dissection *d, const struct symmetric *matrix)
{
    const struct entry *end = matrix->entries + matrix->count;
    d->start = allocate(matrix->order + 1, sizeof *d->start);
    d->neighbours = allocate(2 * matrix->count, sizeof *d->neighbours);
    for (const struct entry *entry = matrix->entries; entry < end; entry++) {
        d->start[entry->row]++;
        d->start[entry->column]++;
    }
    for (size_t i = 0; i < matrix->order; i++)
        d->start[i + 1] += d->start[i];
    for (const struct entry *entry = matrix->entries; entry < end; entry++) {
        d->neighbours[--d->start[entry->row]] = entry->column;
        d->neighbours[--d->start[entry->column]] = entry->row;
    }
}

/* Sorts a part by level, searching from its last row. A level is skipped between pieces that are not connected. */
static void search(struct dissection *d, size_t low, size_t high)
{
    for (size_t i = low; i < high; i++)
        d->level[d->rows[i]] = UNSEEN;
    for (size_t head = low, tail = low, seed = high, level = 0; head < high; head++) {
        if (head == tail) {
            while (d->level[d->rows[--seed]] != UNSEEN)
                ;
            d->level[d->queue[tail++] = d->rows[seed]] = level + 2;
        }
        size_t row = d->queue[head];
        level = d->level[row];
        for (size_t k = d->start[row]; k < d->start[row + 1]; k++)
            if (d->level[d->neighbours[k]] == UNSEEN)
                d->level[d->queue[tail++] = d->neighbours[k]] = level + 1;
    }
    memcpy(d->rows + low, d->queue + low, (high - low) * sizeof *d->rows);
}

/* The widths are uneven on purpose: this example is about tasks that are all different. */
static void add_supernodes(struct dissection *d, size_t low, size_t high)
{
    do {
        size_t width = NARROWEST_CUT + (size_t)((noise(low, high) + 0.5) * (WIDEST_SUPERNODE - NARROWEST_CUT + 1));
        low = high - low > width ? low + width : high;
        d->ordering.first[++d->ordering.count] = low;
    } while (low < high);
}

/* Where a searched part falls apart near its middle by itself, the separator is empty. */
static void find_separator(const struct dissection *d, size_t low, size_t high, size_t *from, size_t *to)
{
    size_t quarter = (high - low) / 4, middle = (low + high) / 2;
    for (size_t i = low + quarter; i < high - quarter; i++)
        if (d->level[d->rows[i]] == d->level[d->rows[i - 1]] + 2) {
            *from = *to = i;
            return;
        }
    for (*from = middle; *from > low && d->level[d->rows[*from - 1]] == d->level[d->rows[middle]];)
        --*from;
    for (*to = middle; *to < high && d->level[d->rows[*to]] == d->level[d->rows[middle]];)
        ++*to;
}

/* NOLINTNEXTLINE(misc-no-recursion): each half is at most three quarters of the part. */
static void dissect_part(struct dissection *d, size_t low, size_t high)
{
    if (high - low <= WIDEST_SUPERNODE) {
        add_supernodes(d, low, high);
        return;
    }
    search(d, low, high);
    search(d, low, high); /* From the far end of the first, which gives more and smaller levels. */
    size_t from, to;
    find_separator(d, low, high, &from, &to);
    size_t separator = high - (to - from);
    memmove(d->rows + from, d->rows + to, (high - to) * sizeof *d->rows);
    memcpy(d->rows + separator, d->queue + from, (to - from) * sizeof *d->rows);
    dissect_part(d, low, from);
    dissect_part(d, from, separator);
    add_supernodes(d, separator, high);
}

struct ordering dissect(const struct symmetric *matrix)
{
    size_t order = matrix->order;
    struct dissection d = {.rows = allocate(order, sizeof(size_t)),
                           .queue = allocate(order, sizeof(size_t)),
                           .level = allocate(order, sizeof(size_t)),
                           .ordering = {allocate(order, sizeof(size_t)), allocate(3 * order + 2, sizeof(size_t)), 0}};
    list_neighbours(&d, matrix);
    for (size_t i = 0; i < order; i++)
        d.rows[i] = i;
    dissect_part(&d, 0, order);
    for (size_t i = 0; i < order; i++)
        d.ordering.position[d.rows[i]] = i;
    free(d.start);
    free(d.neighbours);
    free(d.rows);
    free(d.queue);
    free(d.level);
    return d.ordering;
}
