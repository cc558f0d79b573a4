/* A kernel's model in memory: its shapes, and their timings on each family of devices. */
#ifndef CORE_MODELS_KERNEL_H
#define CORE_MODELS_KERNEL_H

#include "base/sync.h"
#include "core/models/internal.h"

enum { SHAPE_BUCKET_BITS = 8 };

/* A cached prediction's epoch is its family's, or one of these. */
enum { EPOCH_NONE, EPOCH_ANY /* It rests on the timing's own samples. */, FIRST_EPOCH };

/* One shape on one family. */
struct timing {
    /* Written under the kernel's lock, and read freely for each task. Any mix of old and new values will do. */
    _Atomic double seconds, exponent; /* The cached prediction, at the shape's size. */
    atomic_uint epoch;                /* Release here pairs with the acquire in models_predict(). */
    atomic_uint period;               /* One task in so many is timed. */
    atomic_bool is_wanted;
    atomic_bool is_used; /* By this run, so it is saved. */
    /* Under the kernel's lock. */
    alignas(CACHE_LINE) struct history history;
    struct summary summary;
    double announced; /* The estimate as of the last epoch that it began. */
    double spent;     /* The shape's, at the latest sample. */
    size_t fresh;     /* Samples from this run. */
    bool is_stale;    /* Its latest sample is from a run long ago. */
};

struct shape_model {
    /* Fixed at creation. */
    struct kernel_model *kernel;
    struct shape_model *next, *next_in_bucket;
    struct series_id id;
    atomic_bool is_admitted;
    /* Under the kernel's lock: about how long its tasks have run, on all devices. */
    double spent;
    struct timing timings[]; /* By family. */
};

struct kernel_device {
    /* By family. It moves on when an estimate changes enough to matter to the regression, which voids the caches. */
    atomic_uint epoch;
    /* By device, under the kernel's lock. */
    bool is_warm;
    const struct timing *latest;
};

struct kernel_model {
    /* Fixed at creation. */
    const struct models *models;
    struct kernel_model *next;
    char *name;
    unsigned version;
    struct kernel_device *devices;
    /* Changed under the lock, and read freely. */
    _Atomic(struct shape_model *) buckets[1 << SHAPE_BUCKET_BITS];
    atomic_int admitted; /* Exact shapes that this run uses. */
    /* Under the lock. */
    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct shape_model *shapes;
    bool is_swept, has_observed;
    struct shape_model *first; /* Of its first task on a CPU, or NULL. */
    double first_seconds;      /* That task's time stands in until one counts. */
};

/* At the close: makes the stand-in a sample if there is no other, so that no later run need try a CPU blindly. */
void kernel_keep_first(struct kernel_model *kernel);

/* Gives a timing its stored history, before any task uses it. */
void timing_restore(struct shape_model *shape, int family, const struct history *history);

#endif
