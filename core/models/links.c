/* Learns each link's latency and bandwidth from the copies over it. */
#include "core/models/fit.h"
#include "core/models/internal.h"

#include <math.h>
#include <stdlib.h>

enum { REFIT_PERIOD = 8, ALWAYS_TIMED_BYTES = 1 << 20, TIMED_ONE_IN = 32 };

struct link_model {
    /* Written under the lock, and read freely. The release of `bandwidth` pairs with the acquire in models_link(). */
    _Atomic double latency, bandwidth;
    /* Under the lock. */
    pthread_mutex_t lock;
    struct history copies[COPY_SIZES];
    size_t observed;
};

static struct model_name link_name(const struct models *models, int from, int to)
{
    return (struct model_name){.name = models->devices[from].identity, .to = models->devices[to].identity};
}

static void refit(struct link_model *link)
{
    double latency, bandwidth;
    if (!link_fit(&link->copies[SMALL_COPIES], &link->copies[LARGE_COPIES], &latency, &bandwidth))
        return;
    atomic_store_explicit(&link->latency, latency, memory_order_relaxed);
    atomic_store_explicit(&link->bandwidth, bandwidth, memory_order_release);
}

static struct link_model *load_link(const struct models *models, int from, int to)
{
    struct link_model *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    pthread_mutex_init(&link->lock, NULL);
    struct record record = models_load(models, link_name(models, from, to));
    record_copies(&record, link->copies);
    record_free(&record);
    refit(link);
    return link;
}

/* NULL without memory. */
static struct link_model *find_link(struct models *models, int from, int to)
{
    _Atomic(struct link_model *) *slot = &models->links[from * models->device_count + to];
    if (!atomic_load(slot)) {
        pthread_mutex_lock(&models->lock);
        if (!atomic_load(slot))
            atomic_store(slot, load_link(models, from, to));
        pthread_mutex_unlock(&models->lock);
    }
    return atomic_load(slot);
}

bool models_link(struct models *models, int from, int to, double *latency, double *bandwidth)
{
    struct link_model *link = find_link(models, from, to);
    double measured = link ? atomic_load_explicit(&link->bandwidth, memory_order_acquire) : 0;
    if (measured == 0)
        return false;
    *bandwidth = measured;
    *latency = atomic_load_explicit(&link->latency, memory_order_relaxed);
    return true;
}

bool models_should_time_copy(const struct models *models, uint64_t count, size_t bytes)
{
    if (models->mode == HEDDLE_MODELS_CALIBRATE || atomic_load_explicit(&models->is_probing, memory_order_relaxed))
        return true;
    return models->mode != HEDDLE_MODELS_FROZEN &&
           (count < HISTORY_LENGTH || bytes >= ALWAYS_TIMED_BYTES || count % TIMED_ONE_IN == 0);
}

void models_observe_copy(struct models *models, int from, int to, size_t bytes, double seconds)
{
    if (models->mode == HEDDLE_MODELS_FROZEN || bytes == 0 || !isfinite(seconds) || seconds < 0)
        return;
    struct link_model *link = find_link(models, from, to);
    if (!link)
        return;
    pthread_mutex_lock(&link->lock);
    struct history *history = &link->copies[bytes >= LARGE_COPY];
    history_add(history, (double)bytes, seconds);
    if (++link->observed % REFIT_PERIOD == 0 || history->count < HISTORY_LENGTH)
        refit(link);
    pthread_mutex_unlock(&link->lock);
}

static void save_link(struct models *models, const struct link_model *link, struct model_name name)
{
    struct record record = {0};
    for (int key = SMALL_COPIES; key < COPY_SIZES; key++) {
        const struct history *history = &link->copies[key];
        struct series *series = history->count > 0 ? record_append(&record) : NULL;
        if (series)
            *series =
                (struct series){.id = {.kind = SERIES_BYTES, .key = (uint64_t)key, .size = history->samples[0].size},
                                .used = wall_clock(),
                                .history = *history};
    }
    models_save(models, name, &record);
}

void links_close(struct models *models)
{
    int count = models->device_count;
    for (int i = 0; i < count * count; i++) {
        struct link_model *link = atomic_load(&models->links[i]);
        if (!link)
            continue;
        if (link->observed > 0)
            save_link(models, link, link_name(models, i / count, i % count));
        pthread_mutex_destroy(&link->lock);
        free(link);
    }
}
