/* What one model file holds: the histories of a kernel or of a link, and their form in JSON. */
#ifndef CORE_MODELS_RECORD_H
#define CORE_MODELS_RECORD_H

#include "core/models/history.h"

#include <stddef.h>

enum {
    RECORD_FORMAT = 1,
    RECORD_MAX_BYTES = 8 << 20,
    RECORD_MAX_SERIES = 2048,
    MAX_SHAPES = 128, /* Of one kind, for one kernel and device model. */
    NAME_SIZE = 256,
    LABEL_SIZE = 96,
    REASON_SIZE = 256
};

/* Sizes are held within these, so that their ratios are finite. */
#define SMALLEST_SIZE 1e-100
#define LARGEST_SIZE 1e100

enum series_kind {
    SERIES_SHAPE, /* Tasks whose arguments have exactly these shapes; the size is their bytes. */
    SERIES_BYTES, /* Tasks or copies in a range of bytes. */
    SERIES_WORK,  /* Tasks in a range of `work`. */
    SERIES_KINDS
};

/* The keys of a link's two series. */
enum { SMALL_COPIES, LARGE_COPIES, COPY_SIZES };

struct series_id {
    enum series_kind kind;
    uint64_t key; /* A hash of the shapes, or the number of the range. */
    double size;  /* Of a range: its middle. */
    char label[LABEL_SIZE];
};

struct series {
    char device[NAME_SIZE]; /* Empty for a link. */
    struct series_id id;
    int64_t used; /* When a run last had such a task for that device. */
    struct history history;
};

/* All text here has been through printable(). */
struct subject {
    bool is_link;
    char name[NAME_SIZE]; /* The kernel's, or the identity of the link's source. */
    char to[NAME_SIZE];
    unsigned version;
    char tag[NAME_SIZE];
};

struct record {
    bool has_subject; /* If not, it takes that of the first file. */
    struct subject subject;
    struct series *series;
    size_t count, capacity;
};

enum record_status {
    RECORD_OK,
    RECORD_DAMAGED,
    RECORD_SKIPPED /* It may be good: it is newer, or another subject's, or could not be read just now. */
};

/* Copies as much of `text` as fits, as UTF-8, with control characters and stray bytes spelt \xNN. NULL is empty. */
void printable(char *out, size_t size, const char *text);

int subject_order(const struct subject *a, const struct subject *b);

/* Merges the series of a link's record into `copies`. */
void record_copies(const struct record *record, struct history copies[COPY_SIZES]);

/* A new series, zeroed; NULL without memory. */
struct series *record_append(struct record *record);

/* Joins the series that are the same, drops the least recently used past the caps, and sorts by device, kind and size.
 */
void record_tidy(struct record *record);

/* Merges a file's text into `record`: all of it, or else nothing, and `reason` says why. */
enum record_status record_parse(struct record *record, const char *text, size_t length, char reason[REASON_SIZE]);

/* The text of a file, to be freed; NULL without memory. */
char *record_format(const struct record *record);

void record_free(struct record *record);

#endif
