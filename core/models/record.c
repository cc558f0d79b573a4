/* Merges and caps the histories of one model file. */
#include "core/models/record.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void printable(char *out, size_t size, const char *text)
{
    json_t *if_utf8 = json_string(text);
    const unsigned char *byte = (const unsigned char *)(text ? text : "");
    size_t length = 0;
    for (; *byte; byte++) {
        bool is_plain = *byte >= ' ' && *byte != 0x7f && (*byte < 0x80 || if_utf8);
        if (length + (is_plain ? 1 : 4) >= size)
            break;
        length += (size_t)snprintf(out + length, size - length, is_plain ? "%c" : "\\x%02x", *byte);
    }
    for (; if_utf8 && (*byte & 0xc0) == 0x80; byte--) /* The cut fell inside a character. */
        length--;
    out[length] = '\0';
    json_decref(if_utf8);
}

int subject_order(const struct subject *a, const struct subject *b)
{
    const int orders[] = {COMPARE(a->is_link, b->is_link), strcmp(a->name, b->name), strcmp(a->to, b->to),
                          COMPARE(a->version, b->version), strcmp(a->tag, b->tag)};
    size_t first = 0;
    while (first + 1 < sizeof orders / sizeof *orders && orders[first] == 0)
        first++;
    return orders[first];
}

void record_copies(const struct record *record, struct history copies[COPY_SIZES])
{
    for (size_t i = 0; i < record->count; i++)
        history_merge(&copies[record->series[i].id.key == LARGE_COPIES], &record->series[i].history);
}

struct series *record_append(struct record *record)
{
    if (record->count == record->capacity) {
        size_t capacity = 2 * record->capacity + 4;
        struct series *grown = realloc(record->series, capacity * sizeof *grown);
        if (!grown)
            return NULL;
        record->series = grown;
        record->capacity = capacity;
    }
    return memset(&record->series[record->count++], 0, sizeof *record->series);
}

static int by_group(const struct series *a, const struct series *b)
{
    int order = strcmp(a->device, b->device);
    return order ? order : COMPARE(a->id.kind, b->id.kind);
}

static int by_key(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    int order = by_group(a, b);
    return order ? order : COMPARE(a->id.key, b->id.key);
}

static int by_size(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    return by_group(a, b) || a->id.size == b->id.size ? by_key(a, b) : COMPARE(a->id.size, b->id.size);
}

static int by_recency(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    return a->used == b->used ? by_key(a, b) : COMPARE(b->used, a->used);
}

static int by_group_and_recency(const void *left, const void *right)
{
    int order = by_group(left, right);
    return order ? order : by_recency(left, right);
}

static void join_equals(struct record *record)
{
    struct series *series = record->series;
    qsort(series, record->count, sizeof *series, by_key);
    size_t last = 0;
    for (size_t i = 1; i < record->count; i++) {
        if (by_key(&series[last], &series[i]) != 0) {
            series[++last] = series[i];
            continue;
        }
        history_merge(&series[last].history, &series[i].history);
        if (series[i].used > series[last].used)
            series[last].used = series[i].used;
    }
    record->count = last + 1;
}

static void drop_past_caps(struct record *record)
{
    struct series *series = record->series;
    qsort(series, record->count, sizeof *series, by_group_and_recency);
    size_t kept = 0;
    for (size_t i = 0; i < record->count; i++)
        if (kept < MAX_SHAPES || by_group(&series[kept - MAX_SHAPES], &series[i]) != 0)
            series[kept++] = series[i];
    qsort(series, kept, sizeof *series, by_recency);
    record->count = kept < RECORD_MAX_SERIES ? kept : RECORD_MAX_SERIES;
}

void record_tidy(struct record *record)
{
    if (record->count == 0)
        return;
    join_equals(record);
    drop_past_caps(record);
    qsort(record->series, record->count, sizeof *record->series, by_size);
}

void record_free(struct record *record)
{
    free(record->series);
    *record = (struct record){0};
}
