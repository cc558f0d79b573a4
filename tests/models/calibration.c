/* Tests calibration from C, on a runtime with virtual GPUs. */
#include "tests/models/spin.h"
#include "tests/models/support.h"

#include <string.h>

static heddle_runtime *runtime;

/* One CPU, and three GPUs of two models. */
static void start(heddle_config config, const char *links)
{
    char path[128], text[256];
    snprintf(path, sizeof path, "%s/machine.json", home);
    snprintf(text, sizeof text,
             "{%s \"gpus\": [{\"name\": \"Old\", \"sm\": \"6.0\", \"memory\": \"4MiB\", \"count\": 2},"
             "{\"name\": \"New\", \"sm\": \"9.0\", \"memory\": \"4MiB\"}]}",
             links);
    write_file(path, text);
    config.cpus = 1;
    config.home = home;
    config.machine = path;
    config.models = config.models ? config.models : HEDDLE_MODELS_LEARN;
    assert_int_equal(heddle_start(&config, &runtime), HEDDLE_OK);
}

static int count_measured_links(void)
{
    int measured = 0;
    for (int from = HEDDLE_HOST; from < 3; from++) {
        for (int to = HEDDLE_HOST; to < 3; to++) {
            heddle_link_info link = {0};
            assert_true(from == to || heddle_link_describe(runtime, from, to, &link) == HEDDLE_OK);
            measured += link.is_measured && link.bandwidth > 0 && link.latency >= 0;
        }
    }
    return measured;
}

static void every_link_is_measured_and_stored_apart_from_real_ones(void **state)
{
    (void)state;
    start((heddle_config){0}, "\"peer_link\": \"100GB/s\",");
    assert_int_equal(count_measured_links(), 0);
    assert_int_equal(heddle_calibrate_links(runtime), HEDDLE_OK);
    assert_int_equal(count_measured_links(), 12);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);

    assert_int_equal(find_files("*").count, 0);
    heddle_store *store = open_store((heddle_store_query){0});
    for (size_t i = 0; i < 12; i++)
        assert_true(heddle_store_link(store, i)->is_virtual && heddle_store_link(store, i)->samples == 64);
    assert_null(heddle_store_estimate(store, 0));
    heddle_store_free(store);

    start((heddle_config){.models = HEDDLE_MODELS_FROZEN}, "\"peer_link\": \"100GB/s\",");
    assert_int_equal(count_measured_links(), 12);
    assert_int_equal(heddle_calibrate_links(runtime), HEDDLE_INVALID);
    assert_non_null(strstr(heddle_error(), "frozen"));
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
}

static void a_tiny_budget_leaves_a_gpu_out(void **state)
{
    (void)state;
    start((heddle_config){.gpu_budgets = (size_t[]){100000, 100000}, .gpu_budget_count = 2}, "");
    assert_int_equal(heddle_calibrate_links(runtime), HEDDLE_OK);
    assert_int_equal(count_measured_links(), 2);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
}

struct trial {
    heddle_kernel *kernel;
    bool is_erratic;
    uint64_t seed;
    int tasks, result_count;
    heddle_sweep_result results[8];
};

/* A task takes `size` microseconds. */
static heddle_status submit_spin(size_t size, heddle_worker *worker, void *argument)
{
    struct trial *trial = argument;
    double seconds = (double)size * 1e-6 * (trial->is_erratic ? pow(50, uniform(&trial->seed)) : 1);
    trial->tasks++;
    return heddle_submit(
        &(heddle_task_desc){.kernel = trial->kernel, HEDDLE_PARAMS(seconds), .worker = worker, .work = (double)size},
        NULL);
}

static void keep_result(const heddle_sweep_result *result, void *argument)
{
    struct trial *trial = argument;
    assert_in_range(trial->result_count, 0, 7);
    trial->results[trial->result_count++] = *result;
}

static heddle_sweep_desc sweep_of(struct trial *trial, heddle_kernel_desc desc)
{
    static const size_t sizes[] = {200, 800};
    desc.name = "spin";
    desc.cpu = desc.cpu ? desc.cpu : spin;
    assert_int_equal(heddle_kernel_create(runtime, &desc, &trial->kernel), HEDDLE_OK);
    return (heddle_sweep_desc){trial->kernel, sizes, 2, submit_spin, keep_result, trial, 0};
}

static void a_sweep_covers_each_model_of_device_that_fits(void **state)
{
    (void)state;
    start((heddle_config){0}, "");
    struct trial anywhere = {0}, choosy = {0};
    heddle_sweep_desc sweep = sweep_of(&anywhere, (heddle_kernel_desc){0});
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, NULL), HEDDLE_OK);
    assert_int_equal(anywhere.result_count, 6);
    const int workers[] = {0, 1, 3};
    for (int i = 0; i < 6; i++) {
        assert_ptr_equal(anywhere.results[i].worker, heddle_worker_at(runtime, HEDDLE_ANY, workers[i / 2]));
        assert_true(anywhere.results[i].seconds >= (double)sweep.sizes[i % 2] * 0.999e-6);
    }
    sweep = sweep_of(&choosy, (heddle_kernel_desc){.needs = {HEDDLE_GPU, .sm = 90}, .version = 1});
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, NULL), HEDDLE_OK);
    assert_int_equal(choosy.result_count, 2);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
    assert_in_range(stored_samples(), 8 * 8, 8 * 32);
}

static void a_sweep_times_tasks_even_where_nothing_else_would(void **state)
{
    (void)state;
    heddle_config config = {
        .cpus = 1, .gpus = HEDDLE_NONE, .sched = "eager", .home = home, .models = HEDDLE_MODELS_LEARN};
    assert_int_equal(heddle_start(&config, &runtime), HEDDLE_OK);
    struct trial trial = {0};
    heddle_sweep_desc sweep = sweep_of(&trial, (heddle_kernel_desc){0});
    size_t unstable = 9;
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, &unstable), HEDDLE_OK);
    assert_int_equal(unstable, 0);
    assert_true(trial.results[0].is_stable && trial.results[0].seconds >= 199e-6);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
}

static void a_sweep_gives_up_on_an_erratic_kernel_and_says_so(void **state)
{
    (void)state;
    start((heddle_config){0}, "");
    struct trial trial = {.is_erratic = true, .seed = 1};
    heddle_sweep_desc sweep = sweep_of(&trial, (heddle_kernel_desc){.needs.device = HEDDLE_CPU});
    sweep.seconds = 0.1;
    size_t unstable = 0;
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, &unstable), HEDDLE_OK);
    assert_int_equal(unstable, 2);
    assert_true(!trial.results[1].is_stable && trial.results[1].seconds > 0);
    assert_in_range(trial.tasks, 4, 200);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
}

static int break_down(heddle_job *job)
{
    (void)job;
    return 7;
}

static heddle_status submit_nothing(size_t size, heddle_worker *worker, void *argument)
{
    (void)size, (void)worker, (void)argument;
    return HEDDLE_OK;
}

static void a_sweep_reports_failure_and_misuse(void **state)
{
    (void)state;
    start((heddle_config){0}, "");
    struct trial trial = {0};
    heddle_sweep_desc sweep = sweep_of(&trial, (heddle_kernel_desc){.cpu = break_down});
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, NULL), HEDDLE_TASK_FAILED);
    sweep = sweep_of(&trial, (heddle_kernel_desc){.needs = {HEDDLE_GPU, .sm = 120}});
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, NULL), HEDDLE_NO_WORKER);
    sweep.submit = submit_nothing;
    size_t unstable = 0;
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, &unstable), HEDDLE_OK);
    assert_true(unstable == 6 && trial.results[0].seconds < 0);
    assert_int_equal(heddle_calibrate_kernel(NULL, &sweep, NULL), HEDDLE_INVALID);
    assert_int_equal(heddle_calibrate_kernel(runtime, NULL, NULL), HEDDLE_INVALID);
    assert_int_equal(heddle_calibrate_links(NULL), HEDDLE_INVALID);
    sweep.seconds = NAN;
    assert_int_equal(heddle_calibrate_kernel(runtime, &sweep, NULL), HEDDLE_INVALID);
    assert_int_equal(heddle_stop(runtime), HEDDLE_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_link_is_measured_and_stored_apart_from_real_ones),
        TEST(a_tiny_budget_leaves_a_gpu_out),
        TEST(a_sweep_covers_each_model_of_device_that_fits),
        TEST(a_sweep_times_tasks_even_where_nothing_else_would),
        TEST(a_sweep_gives_up_on_an_erratic_kernel_and_says_so),
        TEST(a_sweep_reports_failure_and_misuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
