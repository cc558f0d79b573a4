/* Public structs can grow, so each crosses the API with the size that its caller was compiled with. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include "base/error.h"

#include <string.h>

/* Fields that an older caller lacks are zero. Those that only a newer one has must be zero too. */
static inline heddle_status sized_read(void *ours, size_t our_size, const void *theirs, size_t size, const char *type)
{
    if (!theirs)
        return fail(HEDDLE_INVALID, "the %s is NULL", type);
    if (size == our_size) {
        memcpy(ours, theirs, our_size);
        return HEDDLE_OK;
    }
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(HEDDLE_INVALID, "the %s sets a field that Heddle " HEDDLE_VERSION " lacks; upgrade the library",
                        type);
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return HEDDLE_OK;
}

static inline heddle_status sized_write(void *theirs, size_t size, const void *ours, size_t our_size, const char *type)
{
    if (!theirs)
        return fail(HEDDLE_INVALID, "the %s to fill is NULL", type);
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    return HEDDLE_OK;
}

#endif
