/* Each band is a ring of tasks in the order in which they came, so that no call depends on how many there are. */
#include "backlog.h"

static int band_of(const struct entry *entry)
{
    return entry->level / (LEVELS / BANDS);
}

static uint64_t bands_before(const struct backlog *backlog, const struct entry *entry)
{
    return backlog->used_bands & (((uint64_t)1 << band_of(entry)) - 1);
}

void backlog_add(struct backlog *backlog, struct entry *entry)
{
    int band = band_of(entry);
    if (!backlog->bands[band])
        backlog->bands[band] = entry->previous = entry;
    struct entry *first = backlog->bands[band], *last = first->previous;
    entry->previous = last;
    entry->next = first;
    last->next = first->previous = entry;
    entry->booking = QUEUED;
    backlog->used_bands |= (uint64_t)1 << band;
    backlog->band_seconds[band] += entry->run;
    backlog->queued += entry->run;
    backlog->count++;
}

/* Sums are reset with their last task, so that rounding errors do not pile up. */
static void unqueue(struct backlog *backlog, struct entry *entry)
{
    int band = band_of(entry);
    entry->previous->next = entry->next;
    entry->next->previous = entry->previous;
    if (backlog->bands[band] == entry)
        backlog->bands[band] = entry->next == entry ? NULL : entry->next;
    if (!backlog->bands[band])
        backlog->used_bands &= ~((uint64_t)1 << band);
    backlog->band_seconds[band] = backlog->bands[band] ? backlog->band_seconds[band] - entry->run : 0;
    backlog->queued = backlog->used_bands ? backlog->queued - entry->run : 0;
}

void backlog_commit(struct backlog *backlog, struct entry *entry)
{
    if (entry->booking != QUEUED)
        return;
    unqueue(backlog, entry);
    entry->booking = COMMITTED;
    backlog->committed += entry->run;
    backlog->committed_count++;
}

void backlog_remove(struct backlog *backlog, struct entry *entry)
{
    if (entry->booking == QUEUED)
        unqueue(backlog, entry);
    else if (entry->booking == COMMITTED)
        backlog->committed = --backlog->committed_count > 0 ? backlog->committed - entry->run : 0;
    backlog->count -= entry->booking != UNPLACED;
    entry->booking = UNPLACED;
}

double backlog_ahead(const struct backlog *backlog, const struct entry *entry)
{
    double seconds = backlog->band_seconds[band_of(entry)];
    for (uint64_t bands = bands_before(backlog, entry); bands; bands &= bands - 1)
        seconds += backlog->band_seconds[__builtin_ctzll(bands)];
    return seconds;
}

static struct entry *last_among(const struct backlog *backlog, uint64_t bands)
{
    return bands ? backlog->bands[BANDS - 1 - __builtin_clzll(bands)]->previous : NULL;
}

struct entry *backlog_first(const struct backlog *backlog)
{
    return backlog->used_bands ? backlog->bands[__builtin_ctzll(backlog->used_bands)] : NULL;
}

struct entry *backlog_last(const struct backlog *backlog)
{
    return last_among(backlog, backlog->used_bands);
}

struct entry *backlog_previous(const struct backlog *backlog, const struct entry *entry)
{
    return entry == backlog->bands[band_of(entry)] ? last_among(backlog, bands_before(backlog, entry))
                                                   : entry->previous;
}
