/* What --json prints. */
#ifndef TOOLS_COMMON_JSON_H
#define TOOLS_COMMON_JSON_H

#include <jansson.h>

/* Appends `item`, or else frees the array. Either may be NULL, for want of memory. */
json_t *appended(json_t *array, json_t *item);

/* Prints the format's version and then the members of `object`, which it frees. NULL stands for one that could not be
 * made. Returns the exit status, after complaining if that is not 0. */
int output_json(json_t *object);

#endif
