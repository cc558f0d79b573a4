/* Reads a trace, or a graph written by hand, as doc/reference/formats.md describes them. */
#ifndef TOOLS_TIMELINE_READ_H
#define TOOLS_TIMELINE_READ_H

#include "timeline/timeline.h"
#include "tools/timeline/error.h"

/* After true, every index is in range, every part lies in its parent, no data is used after it was unregistered, and
 * the caller calls timeline_free(). After false there is nothing to free. */
bool timeline_read(FILE *stream, struct timeline *timeline, struct read_error *error);

/* The same for a file, which may also be a workflow of WfCommons. It prints why it failed, with the file's name, as the
 * command's complaint. Each GPU's measured times then add up to the time for which it was busy. */
bool timeline_load(const char *path, struct timeline *timeline);

#endif
