/* How these examples end on an error: with status 77, which CTest counts as skipped, if they need a GPU and have none.
 */
#ifndef EXAMPLES_CALLS_CHECK_H
#define EXAMPLES_CALLS_CHECK_H

#include <err.h>
#include <heddle/heddle.h>

static inline void check(heddle_status status)
{
    if (status != HEDDLE_OK)
        errx(status == HEDDLE_NO_WORKER ? 77 : 1, "%s", heddle_error());
}

#endif
