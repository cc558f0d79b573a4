/* What went wrong, kept until the program asks: failures, their causes, and warnings. */
#ifndef CORE_GRAPH_FAILURE_H
#define CORE_GRAPH_FAILURE_H

#include "core/base/error.h"
#include "core/base/sync.h"

/* Why a version of some data is invalid or a task did not run: 0 for "it is not", one of these, or a failure's number.
 */
typedef uint32_t cause;
enum { CAUSE_CANCELLED = 1, CAUSE_DISCARDED, FIRST_FAILURE };

enum { FAILURES_KEPT = 64, WARNINGS_KEPT = 64, FAILURE_TEXT_SIZE = 448 };

struct failure {
    cause number;
    heddle_status status;
    int code;
    char text[FAILURE_TEXT_SIZE];
};

/* Fixed in size, so that reporting a lack of memory needs none. */
struct failures {
    struct lock lock;
    uint64_t count, unreported;
    atomic_uint_least64_t cancelled; /* Since the last report. */
    _Atomic(cause) cancelled_by;
    struct failure first_unreported, latest[FAILURES_KEPT];
    size_t warning_count;
    char warnings[WARNINGS_KEPT][FAILURE_TEXT_SIZE];
};

/* Keeps heddle_error()'s message as a cause; if `is_reported`, heddle_wait_all() will tell of it. */
cause failure_record(struct failures *failures, heddle_status status, bool is_reported);
void failure_count_cancelled(struct failures *failures, cause why);

/* Sets the message to `prefix` and then the cause, in words. */
void failure_explain(struct failures *failures, cause why, const char *prefix);

/* The first failure since the last call, as heddle_wait_all() reports it. */
heddle_status failure_report(struct failures *failures);

/* `failures` is a struct failures. */
void warning_add(void *failures, const char *message);

#endif
