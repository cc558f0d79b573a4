/* What the tests of the models share. */
#include "tests/models/support.h"

#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

char home[64];
int warning_count;
char last_warning[1024];

int make_home(void **state)
{
    (void)state;
    warning_count = 0;
    unsetenv("HEDDLE_TAG");
    snprintf(home, sizeof home, "/tmp/heddle-models-XXXXXX");
    return mkdtemp(home) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int remove_home(void **state)
{
    (void)state;
    return nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void note_warning(void *context, const char *message)
{
    (void)context;
    warning_count++;
    snprintf(last_warning, sizeof last_warning, "%s", message);
}

struct models *open_with(struct models_options options)
{
    static const struct model_device devices[DEVICES] = {
        {"Host", "Host", false}, {"Card", "GPU-a", false}, {"Card", "GPU-b", false}};
    options.home = options.home ? options.home : home;
    options.mode = options.mode ? options.mode : HEDDLE_MODELS_LEARN;
    options.devices = options.devices ? options.devices : devices;
    options.device_count = DEVICES;
    options.warn = note_warning;
    struct models *models = NULL;
    assert_int_equal(models_open(&options, &models), HEDDLE_OK);
    return models;
}

struct models *open_models(heddle_models mode)
{
    return open_with((struct models_options){.mode = mode});
}

struct shape_model *square(struct models *models, const char *kernel, size_t side)
{
    return models_shape(models_kernel(models, kernel, 0), &(struct arg_shape){side, side, sizeof(double)}, 1, 0);
}

void observe(struct shape_model *shape, int device, double seconds, int times)
{
    for (int i = 0; i < times; i++)
        models_observe(shape, device, 0, seconds);
}

void store_samples(const char *kernel, double seconds, int samples)
{
    struct models *models = open_models(HEDDLE_MODELS_LEARN);
    observe(square(models, kernel, 8), CPU, seconds, 1 + samples);
    models_close(models);
}

heddle_store *open_store(heddle_store_query query)
{
    query.home = home;
    heddle_store *store = NULL;
    assert_int_equal(heddle_store_read(&query, &store), HEDDLE_OK);
    return store;
}

int stored_samples(void)
{
    heddle_store *store = open_store((heddle_store_query){0});
    int samples = 0;
    for (size_t i = 0; heddle_store_estimate(store, i); i++)
        samples += heddle_store_estimate(store, i)->samples;
    heddle_store_free(store);
    return samples;
}

struct files find_files(const char *pattern)
{
    char path[256];
    snprintf(path, sizeof path, "%s/models/*/%s", home, pattern);
    glob_t found = {0};
    struct files files = {0};
    if (glob(path, 0, NULL, &found) == 0)
        snprintf(files.first, sizeof files.first, "%s", found.gl_pathv[0]);
    for (struct stat about; files.count < found.gl_pathc; files.count++) {
        assert_int_equal(stat(found.gl_pathv[files.count], &about), 0);
        files.bytes += (size_t)about.st_size;
    }
    globfree(&found);
    return files;
}

void write_file(const char *path, const char *text)
{
    FILE *stream = fopen(path, "w");
    assert_non_null(stream);
    fputs(text, stream);
    assert_int_equal(fclose(stream), 0);
}

double uniform(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (double)(*state >> 11) * 0x1p-53;
}
