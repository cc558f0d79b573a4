/* Tests what the models conclude from made-up timings. */
#include "tests/models/support.h"

#include <pthread.h>
#include <stdatomic.h>

static struct models *models;

static int start(void **state)
{
    (void)state;
    models = open_models(HEDDLE_MODELS_PRIVATE);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    models_close(models);
    return 0;
}

static void histories_are_kept_apart_by_kernel_version_shape_and_device_model(void **state)
{
    (void)state;
    struct shape_model *shape = square(models, "k", 8);
    assert_true(models_predict(shape, GPU, 0) < 0);
    observe(shape, GPU, 1e-3, 4);
    assert_near(models_predict(shape, GPU, 0), 1e-3, 1e-9);
    assert_near(models_predict(shape, TWIN_GPU, 0), 1e-3, 1e-9);
    assert_true(models_predict(shape, CPU, 0) < 0);
    assert_true(models_predict(square(models, "other", 8), GPU, 0) < 0);
    assert_ptr_not_equal(models_kernel(models, "k", 1), models_kernel(models, "k", 0));

    struct kernel_model *kernel = models_kernel(models, "k", 0);
    assert_ptr_equal(models_shape(kernel, &(struct arg_shape){8, 8, 8}, 1, 0), shape);
    assert_ptr_not_equal(models_shape(kernel, &(struct arg_shape){8, 8, 4}, 1, 0), shape);
    assert_ptr_not_equal(models_shape(kernel, &(struct arg_shape){4, 16, 8}, 1, 0),
                         models_shape(kernel, &(struct arg_shape){16, 4, 8}, 1, 0));
}

static void first_negative_and_nan_samples_are_dropped(void **state)
{
    (void)state;
    struct shape_model *shape = square(models, "k", 8);
    const double dropped[] = {5, -1, NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < sizeof dropped / sizeof *dropped; i++)
        observe(shape, GPU, dropped[i], 1);
    observe(shape, TWIN_GPU, 5, 1);
    assert_true(models_predict(shape, GPU, 0) < 0);
    observe(shape, GPU, 1e-3, 1);
    assert_near(models_predict(shape, GPU, 0), 1e-3, 1e-9);
}

static void odd_sizes_give_finite_predictions(void **state)
{
    (void)state;
    struct kernel_model *kernel = models_kernel(models, "k", 0);
    const double works[] = {0, -1, NAN, 5e-324, 1e-30, 1e308, INFINITY};
    for (size_t i = 0; i < sizeof works / sizeof *works; i++) {
        struct shape_model *shape = models_shape(kernel, NULL, 0, works[i]);
        assert_true(isfinite(models_predict(shape, CPU, works[i])));
        for (int j = 0; j < 4; j++)
            models_observe(shape, CPU, works[i], i % 2 ? 0 : 1e300);
        assert_true(models_predict(shape, CPU, works[i]) > 0 && isfinite(models_predict(shape, CPU, works[i])));
    }
    assert_null(models_shape(NULL, NULL, 0, 0));
    models_observe(NULL, CPU, 0, 1);
    assert_true(models_predict(NULL, CPU, 0) < 0 && !models_should_time(NULL, CPU) && !models_wants_sample(NULL, CPU));
}

static void an_outlier_is_ignored_wherever_it_comes(void **state)
{
    (void)state;
    observe(square(models, "k", 1), GPU, 1, 1);
    for (int place = 0; place < 3; place++) {
        struct shape_model *shape = square(models, "k", 8 + (size_t)place);
        for (int i = 0; i < 3; i++) {
            assert_true(models_wants_sample(shape, GPU));
            observe(shape, GPU, i == place ? 10 : 1e-3, 1);
        }
        assert_near(models_predict(shape, GPU, 0), 1e-3, 1e-9);
        assert_false(models_wants_sample(shape, GPU));
    }
}

static bool run_task(struct shape_model *shape, int device, double seconds)
{
    bool is_timed = models_should_time(shape, device);
    if (is_timed)
        models_observe(shape, device, 0, seconds);
    return is_timed;
}

static void a_slow_drift_is_followed_from_few_samples(void **state)
{
    (void)state;
    struct shape_model *shape = square(models, "k", 8);
    uint64_t seed = 1;
    int timed = 0;
    for (int i = 0; i < 100000; i++) {
        double truth = 20e-6 * (1 + i * 1e-5);
        timed += run_task(shape, GPU, truth * (0.95 + 0.1 * uniform(&seed)));
        if (i > 100)
            assert_near(models_predict(shape, GPU, 0), truth, 0.08);
    }
    assert_in_range(timed, 500, 2000);
}

/* Runs tasks as a greedy policy would, and returns how many went to the GPU. */
static int run_greedily(struct shape_model *shape, int tasks, double cpu_seconds, double gpu_seconds)
{
    int on_gpu = 0;
    for (int i = 0; i < tasks; i++) {
        bool is_gpu =
            models_wants_sample(shape, GPU) ||
            (!models_wants_sample(shape, CPU) && models_predict(shape, GPU, 0) < models_predict(shape, CPU, 0));
        run_task(shape, is_gpu ? GPU : CPU, is_gpu ? gpu_seconds : cpu_seconds);
        on_gpu += is_gpu;
    }
    return on_gpu;
}

static void a_device_shunned_for_bad_timings_is_tried_again(void **state)
{
    (void)state;
    struct shape_model *shape = square(models, "k", 8);
    observe(shape, GPU, 10e-3, 100);
    assert_int_equal(run_greedily(shape, 100, 1e-3, 0.1e-3), 0);
    run_greedily(shape, 600, 1e-3, 0.1e-3);
    assert_in_range(run_greedily(shape, 1000, 1e-3, 0.1e-3), 990, 1000);
}

static void retrying_a_slow_device_costs_little(void **state)
{
    (void)state;
    /* Each retry costs ten tasks' time: so between 1% and 3% in all. */
    assert_in_range(run_greedily(square(models, "k", 8), 100000, 1e-3, 10e-3), 100, 300);
}

static void calibration_wants_samples_until_stable_but_not_for_ever(void **state)
{
    (void)state;
    models_close(models);
    models = open_with((struct models_options){.mode = HEDDLE_MODELS_CALIBRATE, .home = "/dev/null"});
    struct shape_model *shape = square(models, "k", 8);
    int steady = 0, erratic = 0;
    for (; models_wants_sample(shape, CPU); steady++)
        assert_true(run_task(shape, CPU, 1e-3));
    for (uint64_t seed = 1; models_wants_sample(shape, GPU) && erratic < 1000; erratic++)
        assert_true(run_task(shape, GPU, pow(1000, uniform(&seed))));
    assert_int_equal(steady, 1 + 8);
    assert_int_equal(erratic, 1 + 64);
}

static double product_seconds(size_t side)
{
    return 5e-6 + 2 * pow((double)side, 3) / 1e12;
}

static void regression_bends_from_launch_cost_to_cubic(void **state)
{
    (void)state;
    for (size_t side = 16; side <= 2048; side *= 2)
        observe(square(models, "k", side), GPU, product_seconds(side), 5);
    const size_t unseen[] = {8, 24, 48, 384, 768, 1500, 3000, 4096};
    for (size_t i = 0; i < sizeof unseen / sizeof *unseen; i++)
        assert_near(models_predict(square(models, "k", unseen[i]), GPU, 0), product_seconds(unseen[i]), 0.1);
    assert_near(models_predict(square(models, "k", 180), GPU, 0), product_seconds(180), 0.25);
}

static void a_cached_regression_follows_new_samples(void **state)
{
    (void)state;
    observe(square(models, "k", 100), GPU, 1e-3, 5);
    assert_near(models_predict(square(models, "k", 200), GPU, 0), 4e-3, 1e-6);
    observe(square(models, "k", 100), GPU, 2e-3, 32);
    assert_near(models_predict(square(models, "k", 200), GPU, 0), 8e-3, 1e-6);
}

static void irregular_tasks_are_predicted_from_their_work(void **state)
{
    (void)state;
    struct kernel_model *kernel = models_kernel(models, "k", 0);
    uint64_t seed = 2;
    for (size_t i = 0; i < 100000; i++) {
        double work = 1e3 * pow(1e5, uniform(&seed));
        double truth = 2e-6 + work / 1e10;
        struct shape_model *shape = models_shape(kernel, &(struct arg_shape){i, 1, 8}, 1, work);
        if (i > 2000)
            assert_near(models_predict(shape, CPU, work), truth, 0.1);
        if (models_should_time(shape, CPU))
            models_observe(shape, CPU, work, truth * (0.97 + 0.06 * uniform(&seed)));
    }
}

static void a_link_is_fitted_through_outliers(void **state)
{
    (void)state;
    double latency, bandwidth;
    assert_false(models_link(models, CPU, GPU, &latency, &bandwidth));
    models_observe_copy(models, CPU, GPU, 1 << 20, NAN);
    for (int i = 0; i < 104; i++) {
        size_t bytes = (size_t)1024 << (i % 13);
        models_observe_copy(models, CPU, GPU, bytes, i % 10 ? 8e-6 + (double)bytes / 25e9 : 1);
    }
    assert_true(models_link(models, CPU, GPU, &latency, &bandwidth));
    assert_near(latency, 8e-6, 0.01);
    assert_near(bandwidth, 25e9, 0.01);
    assert_false(models_link(models, GPU, CPU, &latency, &bandwidth));
    assert_false(models_link(models, CPU, TWIN_GPU, &latency, &bandwidth));
}

static _Atomic(struct shape_model *) newest;
static atomic_int wrong;

static void *work_on_newest(void *unused)
{
    for (int i = 0; i < 20000; i++) {
        struct shape_model *shape = atomic_load(&newest);
        int device = i % DEVICES;
        double latency, bandwidth = 1;
        if (run_task(shape, device, 1e-5) || models_wants_sample(shape, device))
            models_observe_copy(models, CPU, device, 1 << 20, 1e-4);
        models_link(models, CPU, device, &latency, &bandwidth);
        wrong += !isfinite(models_predict(shape, device, 0)) || bandwidth <= 0;
    }
    return unused;
}

static void threads_share_a_model(void **state)
{
    (void)state;
    newest = square(models, "k", 1);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work_on_newest, NULL), 0);
    for (size_t i = 0; i < 50000; i++)
        newest = square(models, "k", i / 100);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong, 0);
    observe(newest, GPU, 1e-5, 2);
    assert_near(models_predict(newest, GPU, 0), 1e-5, 1e-6);
}

int main(void)
{
#define IN_MEMORY(name) cmocka_unit_test_setup_teardown(name, start, stop)
    const struct CMUnitTest tests[] = {
        IN_MEMORY(histories_are_kept_apart_by_kernel_version_shape_and_device_model),
        IN_MEMORY(first_negative_and_nan_samples_are_dropped),
        IN_MEMORY(odd_sizes_give_finite_predictions),
        IN_MEMORY(an_outlier_is_ignored_wherever_it_comes),
        IN_MEMORY(a_slow_drift_is_followed_from_few_samples),
        IN_MEMORY(a_device_shunned_for_bad_timings_is_tried_again),
        IN_MEMORY(retrying_a_slow_device_costs_little),
        IN_MEMORY(calibration_wants_samples_until_stable_but_not_for_ever),
        IN_MEMORY(regression_bends_from_launch_cost_to_cubic),
        IN_MEMORY(a_cached_regression_follows_new_samples),
        IN_MEMORY(irregular_tasks_are_predicted_from_their_work),
        IN_MEMORY(a_link_is_fitted_through_outliers),
        IN_MEMORY(threads_share_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
