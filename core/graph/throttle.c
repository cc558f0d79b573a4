/* Holds submission back while too many tasks, or too many bytes of temporaries, are pending. */
#include "core/graph/throttle.h"

#include "core/graph/wait.h"

#define MOST_DOOMED_BYTES ((size_t)1 << 30)

void throttle_count_doomed(heddle_runtime *runtime, size_t bytes)
{
    if (atomic_fetch_add(&runtime->doomed_bytes, bytes) + bytes > MOST_DOOMED_BYTES)
        poke(&runtime->unthrottled_up_to, 0);
}

/* All but a quarter of the window. A submitter that waits for this is woken rarely; and one that is refused past it
 * can follow an accepted task with a few more, and not wait for those either. */
static size_t most_with_room(const heddle_runtime *runtime)
{
    return runtime->config.pending_window - (runtime->config.pending_window + 3) / 4;
}

static bool has_room(void *argument)
{
    heddle_runtime *runtime = argument;
    return wait_pending_is_at_most(runtime, most_with_room(runtime)) &&
           atomic_load(&runtime->doomed_bytes) <= MOST_DOOMED_BYTES;
}

/* It reads no worker's own count, so it may be too high. */
static uint64_t guess_pending(heddle_runtime *runtime)
{
    uint64_t retired = atomic_load(&runtime->retired);
    return atomic_load(&runtime->submitted) - retired;
}

static bool is_too_much_doomed(const heddle_runtime *runtime)
{
    return peek(&runtime->doomed_bytes) > MOST_DOOMED_BYTES;
}

heddle_status throttle_refuse_if_full(heddle_runtime *runtime)
{
    size_t most = most_with_room(runtime);
    if (!is_too_much_doomed(runtime) && (guess_pending(runtime) <= most || wait_count_pending(runtime) <= most))
        return HEDDLE_OK;
    atomic_fetch_add(&runtime->refused, 1);
    return fail(HEDDLE_BUSY, "the window of %zu pending tasks is nearly full; drop the task, or submit it again later",
                runtime->config.pending_window);
}

heddle_status throttle_wait(heddle_runtime *runtime)
{
    uint64_t window = runtime->config.pending_window, cap = runtime->config.pending_cap;
    const struct wait wait = {.is_over = has_room, .argument = runtime};
    bool is_full = guess_pending(runtime) >= window || is_too_much_doomed(runtime);
    if (is_full && !is_inside_task && !runtime->engine->wait_while_advancing(runtime, &wait)) {
        /* Each stall doubles the allowance, so that few are spent on the way to the cap. */
        uint64_t doubled = 2 * wait_count_pending(runtime);
        window = doubled > window ? doubled : window;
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
