/* Stands in for what needs the CUDA Toolkit. No rig of such a build has a card, so no twin is called. */
#include "tests/calls/groups.h"
#include "tests/calls/twins.h"

#include <stdlib.h>

// NOLINTNEXTLINE(readability-non-const-parameter): the twin writes through it.
int axpy_on_stream(int rows, int columns, uint32_t a, const uint32_t *x, size_t ldx, uint32_t *y, size_t ldy,
                   heddle_stream stream)
{
    (void)rows, (void)columns, (void)a, (void)x, (void)ldx, (void)y, (void)ldy, (void)stream;
    abort();
}

int test_card(void)
{
    return 0;
}
