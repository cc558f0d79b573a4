/* Holds submission back while too many tasks, or too many bytes of temporaries, are pending. */
#include "core/graph/throttle.h"

#include "core/graph/wait.h"

#define MOST_DOOMED_BYTES ((size_t)1 << 30)

void throttle_count_doomed(heddle_runtime *runtime, size_t bytes)
{
    if (atomic_fetch_add(&runtime->doomed_bytes, bytes) + bytes > MOST_DOOMED_BYTES)
        poke(&runtime->unthrottled_up_to, 0);
}

/* Room for a quarter of the window, so that the submitter is woken rarely. */
static bool has_room(void *argument)
{
    heddle_runtime *runtime = argument;
    size_t window = runtime->config.pending_window;
    return wait_pending_is_at_most(runtime, window - (window + 3) / 4) &&
           atomic_load(&runtime->doomed_bytes) <= MOST_DOOMED_BYTES;
}

/* It reads no worker's own count, so it may say yes too soon. */
static bool seems_full(heddle_runtime *runtime)
{
    uint64_t retired = atomic_load(&runtime->retired);
    return atomic_load(&runtime->submitted) - retired >= runtime->config.pending_window ||
           peek(&runtime->doomed_bytes) > MOST_DOOMED_BYTES;
}

heddle_status throttle_refuse_if_full(heddle_runtime *runtime)
{
    if (!seems_full(runtime) || (wait_count_pending(runtime) < runtime->config.pending_window &&
                                 peek(&runtime->doomed_bytes) <= MOST_DOOMED_BYTES))
        return HEDDLE_OK;
    atomic_fetch_add(&runtime->refused, 1);
    return fail(HEDDLE_BUSY, "the window of %zu pending tasks is full; drop the task, or submit it again later",
                runtime->config.pending_window);
}

heddle_status throttle_wait(heddle_runtime *runtime)
{
    uint64_t window = runtime->config.pending_window, cap = runtime->config.pending_cap;
    const struct wait wait = {.is_over = has_room, .argument = runtime};
    if (seems_full(runtime) && !is_inside_task && !runtime->engine->wait_while_advancing(runtime, &wait)) {
        /* Each stall doubles the allowance, so that few are spent on the way to the cap. */
        window = 2 * wait_count_pending(runtime) > window ? 2 * wait_count_pending(runtime) : window;
    }
    uint64_t retired = atomic_load(&runtime->retired);
    if (atomic_load(&runtime->submitted) - retired >= cap && wait_count_pending(runtime) >= cap)
        return fail(HEDDLE_LIMIT,
                    "%zu tasks are pending and submit cannot wait for them here; release what they wait for, submit "
                    "fewer from inside tasks, or raise pending_cap",
                    (size_t)cap);
    poke(&runtime->unthrottled_up_to, retired + (window < cap ? window : cap));
    return HEDDLE_OK;
}
