/* The reader's state, shared by the file's top level and its graph. */
#ifndef TOOLS_TIMELINE_READER_H
#define TOOLS_TIMELINE_READER_H

#include "tools/timeline/entry.h"

#include <jansson.h>

enum space { KERNELS, DATA, CALLS, SPACES };

struct data_state {
    int first_part, next_part;
    int last_step;
    bool is_unregistered;
};

/* The highest index into a list that may come later in the file. */
struct demand {
    int index;
    size_t line;
};

struct reader {
    struct timeline *timeline;
    json_t *names[SPACES]; /* From a name to its index. */
    json_t *groups;        /* From a number in the file to one without gaps. */
    ARRAY(struct data_state) data;
    ARRAY(bool) is_released; /* By step. */
    ARRAY(int) stack;
    struct demand worker, device;
};

/* Appends to an array, or refuses the entry for lack of memory. Yields whether it did append. */
#define KEEP(entry, array, ...)                                                                                        \
    (ARRAY_ADD(array, __VA_ARGS__) || (entry_refuse(entry, NO_KEY, "memory ran out"), false))

/* An index that the workers must turn out to have, or NO_INDEX. */
int take_demanded(struct entry *entry, enum key key, struct demand *demand, int most);

void read_graph_entry(struct reader *reader, struct entry *entry);

/* Gives each moment of a GPU to the first to end of the kernels that ran then, so that their measured times add up to
 * the time for which it was busy. False without memory. */
bool share_gpu_time(struct timeline *timeline);

#endif
