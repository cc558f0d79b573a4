/* Doubles an array's room. */
#include "base/array.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool array_grow(void *items, int *room, size_t item_size)
{
    if (*room > INT_MAX / 2)
        return false;
    int larger = *room ? 2 * *room : 16;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    if (!(memory = realloc(memory, (size_t)larger * item_size)))
        return false;
    memcpy(items, &memory, sizeof memory);
    *room = larger;
    return true;
}
