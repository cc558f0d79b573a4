/* Gets pinned memory in whichever way the device allows. */
#include "core/device/gpu.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

/* The driver's memory is the second choice, since it goes with the context if that faults or is reset. */
bool pinned_open(struct pinned *pinned, struct gpu *gpu, size_t bytes)
{
    const struct driver *driver = gpu->driver;
    bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    bool is_huge = bytes % HUGE_PAGE == 0; /* Such pages are much quicker to pin. */
    void *memory = aligned_alloc(is_huge ? HUGE_PAGE : PAGE, bytes);
    if (!memory)
        return false;
    if (is_huge)
        madvise(memory, bytes, MADV_HUGEPAGE);
    /* A card's driver would fault the pages in itself, and hold up every other call meanwhile. */
    for (size_t offset = 0; !driver->is_virtual && offset < bytes; offset += PAGE)
        ((volatile char *)memory)[offset] = 0;
    if (driver->pin(gpu->device, memory, bytes) == DRIVER_OK && driver->is_pinned(gpu->device, memory, bytes)) {
        *pinned = (struct pinned){memory, false};
        return true;
    }
    free(memory);
    enum driver_status status =
        driver->allocate_pinned ? driver->allocate_pinned(gpu->device, bytes, &memory) : DRIVER_NO_MEMORY;
    if (status == DRIVER_NO_MEMORY || !gpu_did(gpu, status))
        return false;
    *pinned = (struct pinned){memory, true};
    return true;
}

void pinned_close(struct pinned *pinned, struct gpu *gpu)
{
    if (pinned->memory && pinned->is_drivers) {
        gpu->driver->free_pinned(gpu->device, pinned->memory);
    } else if (pinned->memory) {
        gpu->driver->unpin(gpu->device, pinned->memory);
        free(pinned->memory);
    }
}
