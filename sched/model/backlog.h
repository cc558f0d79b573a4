/* The work that a device has been given: what it can still give back, in bands of urgency, and what it cannot. */
#ifndef SCHED_MODEL_BACKLOG_H
#define SCHED_MODEL_BACKLOG_H

#include "plan.h"

enum { BANDS = 64 };

/* Zeroed is empty. */
struct backlog {
    int count, committed_count; /* The first includes the second. */
    double queued, committed;   /* Seconds. */
    uint64_t used_bands;
    struct entry *bands[BANDS];
    double band_seconds[BANDS];
};

void backlog_add(struct backlog *backlog, struct entry *entry);
void backlog_commit(struct backlog *backlog, struct entry *entry);
void backlog_remove(struct backlog *backlog, struct entry *entry);

/* Seconds of queued work that is as urgent as the task, or more. */
double backlog_ahead(const struct backlog *backlog, const struct entry *entry);

/* The queued tasks from the most urgent, or from the least urgent back; NULL past the end. */
struct entry *backlog_first(const struct backlog *backlog);
struct entry *backlog_last(const struct backlog *backlog);
struct entry *backlog_previous(const struct backlog *backlog, const struct entry *entry);

#endif
