/* Arrays that grow. Zeroed is empty, and free(items) frees one. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY(type)                                                                                                    \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        int count, room;                                                                                               \
    }

/* `items` is the address of the array's pointer. False without memory, or past INT_MAX items. */
bool array_grow(void *items, int *room, size_t item_size);

/* Appends a value, which must not read the array. False if there is no room, and then nothing has changed. */
#define ARRAY_ADD(array, ...)                                                                                          \
    (((array).count < (array).room || array_grow(&(array).items, &(array).room, sizeof *(array).items)) &&             \
     ((array).items[(array).count] = (__VA_ARGS__), ++(array).count))

/* A stretch of an array. */
struct range {
    uint32_t first, count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared. */
#define RANGE_EACH(type, item, array, range)                                                                           \
    for (__typeof__(type) *item = (range).count ? (array).items + (range).first : NULL;                                \
         item && item < (array).items + (range).first + (range).count; item++)

#define ARRAY_EACH(type, item, array)                                                                                  \
    for (__typeof__(type) *item = (array).items; item && item < (array).items + (array).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
