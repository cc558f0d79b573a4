/* What the tests of the models share: a scratch home, models opened on made-up devices, and ways to look at files. */
#ifndef TESTS_MODELS_SUPPORT_H
#define TESTS_MODELS_SUPPORT_H

#include "core/models/models.h"

#include <heddle/model.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { CPU, GPU, TWIN_GPU, DEVICES };

extern char home[64];
extern int warning_count;
extern char last_warning[1024];

int make_home(void **state);
int remove_home(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_home, remove_home)

#define assert_near(value, expected, share) assert_true(fabs((value) - (expected)) <= (share) * (expected))

/* A host and two GPUs of one model, in the scratch home, unless `options` says otherwise. */
struct models *open_with(struct models_options options);
struct models *open_models(heddle_models mode);

/* Tasks on one square matrix of doubles. */
struct shape_model *square(struct models *models, const char *kernel, size_t side);

void observe(struct shape_model *shape, int device, double seconds, int times);

/* A whole run that stores so many samples of square(kernel, 8) on the CPU. */
void store_samples(const char *kernel, double seconds, int samples);

heddle_store *open_store(heddle_store_query query);

/* Over all estimates in the scratch home. */
int stored_samples(void);

struct files {
    size_t count, bytes;
    char first[256];
};

/* The files that match `pattern` in any kernel's or link's directory of real devices. */
struct files find_files(const char *pattern);

void write_file(const char *path, const char *text);

/* Uniform in [0, 1), from the seed in `state`. */
double uniform(uint64_t *state);

#endif
