/* Finds the history that a task belongs to, and moves a kernel's histories from and to its files. */
#include "core/models/kernel.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A range of sizes is the doubles that agree in sign, exponent and two more bits: four ranges to each doubling. */
enum { RANGE_SHIFT = 50 };

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15;

union number {
    double value;
    uint64_t bits;
};

static void *allocate_lines(size_t size)
{
    void *memory = aligned_alloc(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

static _Atomic(struct shape_model *) *bucket(struct kernel_model *kernel, uint64_t key)
{
    return &kernel->buckets[key * GOLDEN >> (64 - SHAPE_BUCKET_BITS)];
}

static struct shape_model *find_shape(struct kernel_model *kernel, enum series_kind kind, uint64_t key)
{
    struct shape_model *shape = *bucket(kernel, key);
    while (shape && (shape->id.key != key || shape->id.kind != kind))
        shape = shape->next_in_bucket;
    return shape;
}

static struct shape_model *add_shape(struct kernel_model *kernel, const struct series_id *id)
{
    const struct models *models = kernel->models;
    struct shape_model *shape = allocate_lines(sizeof *shape + (size_t)models->family_count * sizeof *shape->timings);
    if (!shape)
        return NULL;
    shape->kernel = kernel;
    shape->id = *id;
    for (int family = 0; family < models->family_count; family++)
        timing_restore(shape, family, &(struct history){0});
    pthread_mutex_lock(&kernel->lock);
    struct shape_model *earlier = find_shape(kernel, id->kind, id->key); /* Another thread's. */
    if (!earlier) {
        shape->next_in_bucket = *bucket(kernel, id->key);
        shape->next = kernel->shapes;
        *bucket(kernel, id->key) = kernel->shapes = shape;
    }
    pthread_mutex_unlock(&kernel->lock);
    if (earlier)
        free(shape);
    return earlier ? earlier : shape;
}

static struct shape_model *find_range(struct kernel_model *kernel, enum series_kind kind, double size)
{
    double bounded = size < 2 * SMALLEST_SIZE ? 2 * SMALLEST_SIZE : size;
    uint64_t key = (union number){bounded > LARGEST_SIZE / 2 ? LARGEST_SIZE / 2 : bounded}.bits >> RANGE_SHIFT;
    struct shape_model *shape = find_shape(kernel, kind, key);
    if (shape)
        return shape;
    union number middle = {.bits = (2 * key + 1) << (RANGE_SHIFT - 1)};
    return add_shape(kernel, &(struct series_id){.kind = kind, .key = key, .size = middle.value});
}

static double total_bytes(const struct arg_shape *args, size_t count)
{
    double bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += (double)(args[i].rows * args[i].columns * args[i].element_size);
    return bytes < 1 ? 1 : bytes;
}

/* Part of the file format. The products do not depend on each other, so they overlap. */
static uint64_t hash_shapes(const struct arg_shape *args, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++) {
        hash +=
            args[i].rows * GOLDEN + args[i].columns * 0xc2b2ae3d27d4eb4f + args[i].element_size * 0x165667b19e3779f9;
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    }
    return hash;
}

static struct shape_model *add_exact(struct kernel_model *kernel, const struct arg_shape *args, size_t count)
{
    struct series_id id = {.kind = SERIES_SHAPE, .key = hash_shapes(args, count), .size = total_bytes(args, count)};
    size_t length = 0;
    for (size_t i = 0; i < count && length < sizeof id.label; i++)
        length += (size_t)snprintf(id.label + length, sizeof id.label - length, "%s%zux%zu:%zu", i ? " " : "",
                                   args[i].rows, args[i].columns, args[i].element_size);
    if (length >= sizeof id.label)
        memcpy(id.label + sizeof id.label - sizeof "...", "...", sizeof "...");
    return add_shape(kernel, &id);
}

struct shape_model *models_shape(struct kernel_model *kernel, const struct arg_shape *args, size_t count, double work)
{
    if (!kernel)
        return NULL;
    if (work > 0)
        return find_range(kernel, SERIES_WORK, work);
    struct shape_model *shape = find_shape(kernel, SERIES_SHAPE, hash_shapes(args, count));
    if (shape && shape->is_admitted)
        return shape;
    if (kernel->admitted >= MAX_SHAPES)
        return find_range(kernel, SERIES_BYTES, total_bytes(args, count));
    if (!shape)
        shape = add_exact(kernel, args, count);
    if (shape && !atomic_exchange(&shape->is_admitted, true))
        kernel->admitted++;
    return shape;
}

/* ---- Kernels ---- */

static void restore_series(struct kernel_model *kernel, const struct series *series)
{
    const struct known_device *device = kernel->models->devices;
    const struct known_device *end = device + kernel->models->device_count;
    while (device < end && strcmp(device->model, series->device) != 0)
        device++;
    if (device == end)
        return;
    struct shape_model *shape = find_shape(kernel, series->id.kind, series->id.key);
    if (!shape)
        shape = add_shape(kernel, &series->id);
    if (shape)
        timing_restore(shape, device->family, &series->history);
}

static void free_kernel(struct kernel_model *kernel)
{
    for (struct shape_model *shape = kernel->shapes, *next; shape; shape = next) {
        next = shape->next;
        free(shape);
    }
    pthread_mutex_destroy(&kernel->lock);
    free(kernel->devices);
    free(kernel->name);
    free(kernel);
}

static int compare_kernels(const void *a, const void *b)
{
    const struct kernel_model *left = a, *right = b;
    return left->version != right->version ? (left->version > right->version) - (left->version < right->version)
                                           : strcmp(left->name, right->name);
}

static struct kernel_model *add_kernel(struct models *models, const char *name, unsigned version)
{
    struct kernel_model *kernel = allocate_lines(sizeof *kernel);
    if (!kernel)
        return NULL;
    pthread_mutex_init(&kernel->lock, NULL);
    kernel->models = models;
    kernel->name = strdup(name);
    kernel->version = version;
    kernel->devices = calloc((size_t)models->device_count, sizeof *kernel->devices);
    if (!kernel->name || !kernel->devices || !tsearch(kernel, &models->by_name, compare_kernels)) {
        free_kernel(kernel);
        return NULL;
    }
    for (int family = 0; family < models->family_count; family++)
        atomic_init(&kernel->devices[family].epoch, FIRST_EPOCH);
    struct record record = models_load(models, (struct model_name){.name = name, .version = version});
    for (size_t i = 0; i < record.count; i++)
        restore_series(kernel, &record.series[i]);
    record_free(&record);
    kernel->next = models->kernels;
    return models->kernels = kernel;
}

struct kernel_model *models_kernel(struct models *models, const char *name, unsigned version)
{
    pthread_mutex_lock(&models->lock);
    struct kernel_model key;
    key.name = (char *)name;
    key.version = version;
    struct kernel_model **found = tfind(&key, &models->by_name, compare_kernels);
    struct kernel_model *kernel = found ? *found : add_kernel(models, name, version);
    pthread_mutex_unlock(&models->lock);
    return kernel;
}

static void save_kernel(struct models *models, const struct kernel_model *kernel)
{
    struct record record = {0};
    int64_t now = wall_clock();
    /* Families are numbered in the order of their first devices. */
    for (int device = 0, family = 0; device < models->device_count; device++) {
        if (models->devices[device].family != family)
            continue;
        for (const struct shape_model *shape = kernel->shapes; shape; shape = shape->next) {
            const struct timing *timing = &shape->timings[family];
            struct series *series = atomic_load(&timing->is_used) ? record_append(&record) : NULL;
            if (!series)
                continue;
            *series = (struct series){.id = shape->id, .used = now, .history = timing->history};
            memcpy(series->device, models->devices[device].model, strlen(models->devices[device].model));
        }
        family++;
    }
    models_save(models, (struct model_name){.name = kernel->name, .version = kernel->version}, &record);
}

void kernels_close(struct models *models)
{
    for (struct kernel_model *kernel = models->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        kernel_keep_first(kernel);
        if (kernel->has_observed)
            save_kernel(models, kernel);
        tdelete(kernel, &models->by_name, compare_kernels);
        free_kernel(kernel);
    }
}
