/* What --json prints. */
#ifndef TOOLS_COMMON_JSON_H
#define TOOLS_COMMON_JSON_H

#include <jansson.h>

/* Prints the format's version and then the members of `object`, which it frees. NULL stands for one that could not be
 * made. Returns the exit status, after complaining if that is not 0. */
int output_json(json_t *object);

#endif
