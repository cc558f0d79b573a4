/* Counts the allocations of a program that is linked with --wrap, and makes chosen ones fail. */
#ifndef TESTS_RANDOM_ALLOCATOR_H
#define TESTS_RANDOM_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

/* From now on, allocations number `first` to `last` fail, counting from 1. */
void allocator_fail(size_t first, size_t last);

/* Ends that, and tells whether any did fail. */
bool allocator_mend(void);

/* How many blocks have not been freed. */
size_t allocator_live(void);

#endif
