/* Usage: bench_models HOME. Times the calls that the core makes for each task, beside a reading of the clock. */
#include "core/models/models.h"
#include "tests/models/spin.h"

#include <math.h>

enum { REPEATS = 15 };

/* The best of several rounds, to see past other processes. */
#define MEASURE(label, calls, call)                                                                                    \
    do {                                                                                                               \
        double best = INFINITY;                                                                                        \
        for (int repeat = 0; repeat < REPEATS; repeat++) {                                                             \
            double start = seconds_now();                                                                              \
            for (int i = 0; i < (calls); i++)                                                                          \
                (void)(call);                                                                                          \
            best = fmin(best, (seconds_now() - start) / (calls));                                                      \
        }                                                                                                              \
        printf("%-36s%12.1f ns\n", label, best * 1e9);                                                                 \
    } while (0)

static const struct arg_shape tiles[] = {{512, 512, 8}, {512, 512, 8}, {512, 512, 8}};

static struct models *open_models(const char *home, const char *tag)
{
    static const struct model_device devices[] = {{"Host", "Host", true}, {"Card", "GPU-a", true}};
    struct models *models = NULL;
    models_open(&(struct models_options){home, tag, HEDDLE_MODELS_LEARN, devices, .device_count = 2}, &models);
    return models;
}

static void run_once(const char *home, int samples)
{
    struct models *models = open_models(home, "bench");
    struct shape_model *shape = models_shape(models_kernel(models, "gemm", 0), tiles, 3, 0);
    for (int i = 0; i < samples; i++)
        models_observe(shape, i % 2, 0, 1e-5);
    models_close(models);
}

int main(int argc, char **argv)
{
    struct models *models = argc == 2 ? open_models(argv[1], "bench") : NULL;
    if (!models)
        return 2;
    struct kernel_model *kernel = models_kernel(models, "hot", 0);
    struct shape_model *shape = models_shape(kernel, tiles, 3, 0);
    struct shape_model *range = models_shape(kernel, NULL, 0, 1000);
    models_observe(range, 1, 1000, 1e-5);
    models_observe(range, 1, 1000, 1e-5);
    MEASURE("clock_gettime", 100000, seconds_now());
    MEASURE("models_observe", 5000, models_observe(shape, 1, 0, 1e-5 + 1e-9 * (i * 7919 % 1000)));
    MEASURE("models_observe_copy", 5000, models_observe_copy(models, 0, 1, 1 << 20, 1e-5 + 1e-9 * (i * 7919 % 1000)));
    MEASURE("models_shape, three arguments", 100000, models_shape(kernel, tiles, 3, 0));
    MEASURE("models_shape, by work", 100000, models_shape(kernel, tiles, 3, i + 1));
    MEASURE("models_predict", 100000, models_predict(shape, 1, 0));
    MEASURE("models_predict, by work", 100000, models_predict(range, 1, 1000));
    MEASURE("models_should_time", 100000, models_should_time(shape, 1));
    models_close(models);
    MEASURE("open and close", 20, models_close(open_models(argv[1], NULL)));
    MEASURE("... reading and storing one kernel", 20, run_once(argv[1], 70));
    MEASURE("... only reading it", 20, run_once(argv[1], 0));
    return 0;
}
