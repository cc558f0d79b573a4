/* Records failures and warnings, and puts them into words. */
#include "core/graph/failure.h"

#include "core/runtime.h"

#include <inttypes.h>

cause failure_record(struct failures *failures, heddle_status status, bool is_reported)
{
    lock_take(&failures->lock);
    cause number = FIRST_FAILURE + (cause)(failures->count++ % (UINT32_MAX - FIRST_FAILURE));
    struct failure *failure = &failures->latest[number % FAILURES_KEPT];
    failure->number = number;
    failure->status = status;
    snprintf(failure->text, sizeof failure->text, "%.*s", FAILURE_TEXT_SIZE - 1, heddle_error());
    if (is_reported && failures->unreported++ == 0)
        failures->first_unreported = *failure;
    lock_give(&failures->lock);
    return number;
}

void failure_count_cancelled(struct failures *failures, cause why)
{
    poke(&failures->cancelled_by, why);
    atomic_fetch_add(&failures->cancelled, 1);
}

void failure_explain(struct failures *failures, cause why, const char *prefix)
{
    lock_take(&failures->lock);
    const struct failure *failure = &failures->latest[why % FAILURES_KEPT];
    error_set("%s%s", prefix,
              why == CAUSE_CANCELLED   ? "the program cancelled it, or a task that it depends on"
              : why == CAUSE_DISCARDED ? "the value was discarded"
              : failure->number == why ? failure->text
                                       : "a task failed, too many failures ago for its message to be kept");
    lock_give(&failures->lock);
}

heddle_status failure_report(struct failures *failures)
{
    lock_take(&failures->lock);
    uint64_t failed = failures->unreported, cancelled = atomic_exchange(&failures->cancelled, 0);
    heddle_status status = failures->first_unreported.status;
    if (failed > 0)
        error_set("%s", failures->first_unreported.text);
    failures->unreported = 0;
    lock_give(&failures->lock);

    if (failed > 1 || (failed == 1 && cancelled > 0))
        error_set("%s (%" PRIu64 " failed in all, and %" PRIu64 " cancelled)", heddle_error(), failed, cancelled);
    if (failed > 0)
        return status;
    if (cancelled == 0)
        return HEDDLE_OK;
    failure_explain(failures, peek(&failures->cancelled_by), "the last because ");
    return fail(HEDDLE_CANCELLED, "tasks were cancelled, %" PRIu64 " in all: %s", cancelled, heddle_error());
}

void warning_add(void *failures, const char *message)
{
    struct failures *list = failures;
    lock_take(&list->lock);
    if (list->warning_count < WARNINGS_KEPT) {
        bool is_last = list->warning_count == WARNINGS_KEPT - 1;
        snprintf(list->warnings[list->warning_count++], FAILURE_TEXT_SIZE, "%.*s", FAILURE_TEXT_SIZE - 1,
                 is_last ? "further warnings were left out" : message);
    }
    lock_give(&list->lock);
}

const char *heddle_warning(heddle_runtime *runtime, size_t index)
{
    if (runtime_check(runtime))
        return NULL;
    lock_take(&runtime->failures.lock);
    const char *warning = index < runtime->failures.warning_count ? runtime->failures.warnings[index] : NULL;
    lock_give(&runtime->failures.lock);
    return warning;
}
