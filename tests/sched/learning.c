/* model with real threads, a virtual GPU and stored models, from one run to the next. */
#include "tests/support/check.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdlib.h>

static char home[] = "/tmp/heddle-sched-XXXXXX";

struct pace {
    long cpu, gpu,
        bad; /* Microseconds. The GPU's second task is the first that counts, and takes `bad` if that is set. */
    atomic_int on_cpu, on_gpu;
};

static int nap(heddle_job *job)
{
    struct pace *pace = heddle_job_context(job);
    bool is_cpu = heddle_job_gpu(job) == HEDDLE_HOST;
    int count = is_cpu ? ++pace->on_cpu : ++pace->on_gpu;
    sleep_microseconds(is_cpu ? pace->cpu : count == 2 && pace->bad ? pace->bad : pace->gpu);
    return 0;
}

static void run(const char *name, heddle_models models, struct pace *pace, int tasks, heddle_device device)
{
    watchdog_arm(name, 60);
    heddle_config config = rig_config((heddle_config){.sched = "model", .home = home});
    config.models = models;
    heddle_runtime *runtime = start_on_rig(&config);
    heddle_kernel *kernel;
    OK(heddle_kernel_create(runtime, &(heddle_kernel_desc){.name = name, .cpu = nap, .context = pace}, &kernel));
    for (int i = 0; i < tasks; i++) {
        OK(heddle_submit(&(heddle_task_desc){.kernel = kernel, .device = device}, NULL));
        OK(heddle_wait_all(runtime));
    }
    OK(stop_watched(runtime));
}

TEST(one_bad_stored_timing_does_not_keep_a_gpu_unused)
{
    run("spoilt", HEDDLE_MODELS_LEARN, &(struct pace){.cpu = 20000}, 6, HEDDLE_CPU);
    run("spoilt", HEDDLE_MODELS_LEARN, &(struct pace){.gpu = 100, .bad = 500000}, 2, HEDDLE_GPU);

    struct pace frozen = {.cpu = 20000, .gpu = 100}, learning = {.cpu = 20000, .gpu = 100};
    run("spoilt", HEDDLE_MODELS_FROZEN, &frozen, 3, HEDDLE_ANY);
    assert_int_equal(frozen.on_gpu, 0); /* So the timing is believed, for want of another. */
    run("spoilt", HEDDLE_MODELS_LEARN, &learning, 60, HEDDLE_ANY);
    assert_in_range(learning.on_gpu, 50, 60);
}

TEST(only_a_calibration_samples_a_device_at_any_cost)
{
    struct pace learning = {.cpu = 30000, .gpu = 1000}, calibrating = {.cpu = 30000, .gpu = 1000};
    run("costly", HEDDLE_MODELS_LEARN, &learning, 16, HEDDLE_ANY);
    assert_in_range(learning.on_cpu, 0, 2);
    run("costly", HEDDLE_MODELS_CALIBRATE, &calibrating, 24, HEDDLE_ANY);
    assert_in_range(calibrating.on_cpu, 8, 24);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    rig_choose("sim1");
    if (!mkdtemp(home))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_bad_stored_timing_does_not_keep_a_gpu_unused),
        cmocka_unit_test(only_a_calibration_samples_a_device_at_any_cost),
    };
    int failures = cmocka_run_group_tests_name("learning", tests, NULL, NULL);
    return nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failures != 0;
}
