/* Host memory that Heddle has allocated or pinned. */
#ifndef CORE_MEMORY_HOST_H
#define CORE_MEMORY_HOST_H

#include "core/data/data.h"

/* Whether GPUs can copy the buffer directly. Decided once, so that its copies stay on one stream. Under the residency
 * lock. */
bool buffer_is_pinned(heddle_runtime *runtime, struct buffer *buffer);

/* Gives a temporary its host memory, if it has none; false if there is none to give. Under the residency lock. */
bool buffer_allocate(struct buffer *buffer);

void host_memory_destroy(heddle_runtime *runtime);

#endif
