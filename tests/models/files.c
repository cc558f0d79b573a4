/* Tests how models are stored, shared between processes, and read back. */
#include "tests/models/support.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static double predict_in(struct models_options options, const char *kernel)
{
    struct models *models = open_with(options);
    double seconds = models_predict(square(models, kernel, 8), CPU, 0);
    models_close(models);
    return seconds;
}

static double predict(const char *kernel)
{
    return predict_in((struct models_options){0}, kernel);
}

/* Replaces the one stored file by a history of three samples of 1 ms, taken at `when`. */
static void backdate(const char *prefix, long long when)
{
    struct files files = find_files("*.json");
    FILE *stream = fopen(files.first, "r");
    assert_non_null(stream);
    char old[1024] = "", text[2048];
    assert_non_null(fgets(old, sizeof old, stream));
    fclose(stream);
    snprintf(text, sizeof text, "%s%.*s\"samples\":[[%lld,1000000],\r\n[%lld,1000000],[%lld,1000000]]}]}\r\n", prefix,
             (int)(strstr(old, "\"samples\"") - old), old, when, when + 1, when + 2);
    write_file(files.first, text);
}

static void the_next_run_knows_what_was_learnt(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 10);
    struct models *models = open_models(HEDDLE_MODELS_LEARN);
    assert_near(models_predict(square(models, "k", 8), CPU, 0), 1e-3, 1e-9);
    assert_near(models_predict(square(models, "k", 16), CPU, 0), 4e-3, 1e-6);
    assert_false(models_wants_sample(square(models, "k", 8), CPU));
    models_close(models);

    heddle_store *store = open_store((heddle_store_query){0});
    const heddle_estimate *estimate = heddle_store_estimate(store, 0);
    assert_string_equal(estimate->device, "Host");
    assert_string_equal(estimate->shape, "8x8:8");
    assert_true(estimate->size == 512 && estimate->samples == 10 && estimate->is_stable && !estimate->is_virtual);
    assert_null(heddle_store_estimate(store, 1));
    heddle_store_free(store);
}

static void a_cpus_first_time_is_stored_if_it_is_the_only_one(void **state)
{
    (void)state;
    for (int run = 0; run < 2; run++) {
        struct models *models = open_models(HEDDLE_MODELS_LEARN);
        struct shape_model *shape = square(models, "k", 8);
        assert_near(models_predict(shape, CPU, 0) + 1, run ? 1.5 : 0, 1e-9);
        assert_true(models_predict(shape, GPU, 0) < 0);
        models_observe(shape, CPU, 0, 0.5);
        models_observe(shape, GPU, 0, 0.5);
        models_close(models);
        assert_int_equal(stored_samples(), 1);
    }
}

static void a_run_that_observed_nothing_writes_nothing(void **state)
{
    (void)state;
    struct models *models = open_models(HEDDLE_MODELS_CALIBRATE);
    double latency, bandwidth;
    assert_true(models_wants_sample(square(models, "k", 8), GPU));
    assert_false(models_link(models, CPU, GPU, &latency, &bandwidth));
    models_close(models);
    assert_int_equal(rmdir(home), 0);
    assert_int_equal(mkdir(home, 0700), 0);
}

static void frozen_and_private_runs_change_no_file(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 3);
    struct files before = find_files("*");
    struct models *frozen = open_models(HEDDLE_MODELS_FROZEN);
    struct models *private = open_models(HEDDLE_MODELS_PRIVATE);
    assert_true(models_predict(square(private, "k", 8), CPU, 0) < 0);
    observe(square(private, "k", 8), CPU, 1, 50);
    struct shape_model *shape = square(frozen, "k", 8);
    observe(shape, CPU, 1, 50);
    models_observe_copy(frozen, CPU, GPU, 1 << 20, 1);
    assert_near(models_predict(shape, CPU, 0), 1e-3, 1e-9);
    assert_false(models_wants_sample(shape, GPU) || models_should_time(shape, GPU));
    models_close(frozen);
    models_close(private);
    assert_int_equal(find_files("*").count, 1);
    assert_string_equal(find_files("*").first, before.first);
}

static void tags_and_virtual_gpus_are_stored_apart(void **state)
{
    (void)state;
    static const struct model_device mixed[] = {{"Host", "Host", false}, {"Card", "a", true}, {"Card", "b", true}};
    const struct models_options apart[] = {{.devices = mixed}, {.tag = "../rack 1"}};
    for (int i = 0; i < 2; i++) {
        struct models *models = open_with(apart[i]);
        observe(square(models, "k", 8), CPU, i + 1, 4);
        models_close(models);
        assert_int_equal(find_files("*").count, i);
    }
    assert_true(predict("k") < 0);
    assert_near(predict_in(apart[0], "k"), 1, 1e-9);
    assert_near(predict_in(apart[1], "k"), 2, 1e-9);

    heddle_store *store = open_store((heddle_store_query){.only_virtual = true});
    assert_int_equal(heddle_store_reset(store), HEDDLE_OK);
    heddle_store_free(store);
    assert_true(predict_in(apart[0], "k") < 0 && predict_in(apart[1], "k") > 0);
}

static void links_follow_the_card_and_not_its_number(void **state)
{
    (void)state;
    struct models *models = open_models(HEDDLE_MODELS_LEARN);
    for (int i = 0; i < 4; i++) {
        models_observe_copy(models, CPU, GPU, 1000, 11e-6);
        models_observe_copy(models, CPU, GPU, 1000000, 1010e-6);
    }
    models_close(models);
    const struct model_device swapped[] = {{"Host", "Host", false}, {"Card", "new", false}, {"Card", "GPU-a", false}};
    models = open_with((struct models_options){.devices = swapped});
    double latency, bandwidth;
    assert_false(models_link(models, CPU, 1, &latency, &bandwidth));
    assert_true(models_link(models, CPU, 2, &latency, &bandwidth));
    assert_near(latency, 10e-6, 1e-3);
    assert_near(bandwidth, 1e9, 1e-3);
    models_close(models);
}

static void an_old_estimate_is_checked_once(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 1);
    backdate("\xef\xbb\xbf", 1000);
    struct models *models = open_models(HEDDLE_MODELS_LEARN);
    struct shape_model *shape = square(models, "k", 8);
    assert_near(models_predict(shape, CPU, 0), 1e-3, 1e-9);
    assert_true(models_wants_sample(shape, CPU));
    observe(shape, CPU, 1e-3, 2);
    assert_false(models_wants_sample(shape, CPU));
    models_close(models);
}

static void calibration_corrects_a_stable_estimate_that_has_become_wrong(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 32);
    struct models *models = open_models(HEDDLE_MODELS_CALIBRATE);
    struct shape_model *shape = square(models, "k", 8);
    while (models_wants_sample(shape, CPU))
        observe(shape, CPU, 1.5e-3, 1);
    models_close(models);
    assert_near(predict("k"), 1.5e-3, 1e-9);
}

static void samples_from_a_clock_that_runs_ahead_are_replaced_in_time(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 1);
    backdate("", 4000000000000000000);
    store_samples("k", 2e-3, 32);
    heddle_store *store = open_store((heddle_store_query){0});
    assert_int_equal(heddle_store_estimate(store, 0)->samples, 32);
    heddle_store_free(store);
    for (int run = 0; run < 3; run++)
        store_samples("k", 3e-3, 6);
    assert_near(predict("k"), 3e-3, 1e-9);
}

static void a_damaged_file_is_reported_and_set_aside(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 3);
    struct files damaged = find_files("*.json");
    assert_int_equal(truncate(damaged.first, 100), 0);
    store_samples("k", 2e-3, 3);
    assert_int_equal(warning_count, 1);
    assert_non_null(strstr(last_warning, damaged.first));
    assert_int_equal(find_files("*.damaged").bytes, 100);
    assert_near(predict("k"), 2e-3, 1e-9);
    assert_int_equal(warning_count, 1);
}

static void a_newer_file_is_reported_and_left_alone(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 3);
    struct files newer = find_files("*.json");
    const char text[] = "{\"heddle_model\": 2}";
    write_file(newer.first, text);
    store_samples("k", 2e-3, 3);
    assert_non_null(strstr(last_warning, "newer"));
    heddle_store *store = open_store((heddle_store_query){0});
    assert_non_null(strstr(heddle_store_warning(store, 0), newer.first));
    assert_int_equal(heddle_store_reset(store), HEDDLE_OK);
    heddle_store_free(store);
    assert_string_equal(find_files("*").first, newer.first);
    assert_int_equal(find_files("*").bytes, strlen(text));
}

static void pipes_and_huge_files_are_refused_at_once(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 3);
    char path[300];
    snprintf(path, sizeof path, "%s.pipe.json", find_files("*").first);
    assert_int_equal(mkfifo(path, 0600), 0);
    snprintf(path, sizeof path, "%s.huge.json", find_files("*").first);
    write_file(path, "");
    assert_int_equal(truncate(path, 1LL << 32), 0);
    assert_near(predict("k"), 1e-3, 1e-9);
    assert_int_equal(warning_count, 2);
}

static void an_unwritable_home_is_one_warning_at_the_start(void **state)
{
    (void)state;
    /* A path through a plain file, since permissions do not stop root. */
    char path[128];
    snprintf(path, sizeof path, "%s/file", home);
    write_file(path, "");
    struct models *models = open_with((struct models_options){.home = path});
    assert_int_equal(warning_count, 1);
    observe(square(models, "a", 8), CPU, 1, 3);
    observe(square(models, "b", 8), CPU, 1, 3);
    models_close(models);
    assert_int_equal(warning_count, 1);
    assert_non_null(strstr(last_warning, "HEDDLE_HOME"));
}

static void names_stay_text(void **state)
{
    (void)state;
    char long_name[1001] = "", cut[255] = "";
    for (size_t i = 0; i < 1000; i++)
        long_name[i] = "\xc3\xa9"[i % 2];
    memcpy(cut, long_name, 254);
    const char *names[][2] = {{"../../x/y", "../../x/y"},
                              {"\"<b>&'%s\\", "\"<b>&'%s\\"},
                              {"a\xff\n", "a\\xff\\x0a"},
                              {"", ""},
                              {long_name, cut}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        store_samples(names[i][0], (double)i + 1, 3);
        assert_near(predict(names[i][0]), (double)i + 1, 1e-9);
        assert_int_equal(find_files("*.json").count, i + 1);
        heddle_store *store = open_store((heddle_store_query){.kernel = names[i][0]});
        assert_string_equal(heddle_store_estimate(store, 0)->kernel, names[i][1]);
        assert_null(heddle_store_estimate(store, 1));
        heddle_store_free(store);
    }
    assert_int_equal(warning_count, 0);
}

static void files_stay_small_with_endless_shapes(void **state)
{
    (void)state;
    for (size_t run = 0; run < 3; run++) {
        struct models *models = open_models(HEDDLE_MODELS_LEARN);
        for (size_t side = run * 100000 + 1; side <= run * 100000 + 100000; side++)
            observe(square(models, "k", side), CPU, 1e-12 * (double)(side * side), side < 200 || side % 16 == 0);
        assert_near(models_predict(square(models, "k", 77777), CPU, 0), 1e-12 * 77777 * 77777, 0.2);
        models_close(models);
    }
    assert_in_range(find_files("*").bytes, 1, 100000);
}

static void a_thousand_runs_leave_one_file(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 1);
    char abandoned[300];
    snprintf(abandoned, sizeof abandoned, "%s.unfinished", find_files("*").first);
    write_file(abandoned, "{");
    store_samples("k", 1e-3, 1);
    assert_int_equal(find_files("*.unfinished").count, 1);
    assert_int_equal(utimensat(AT_FDCWD, abandoned, (struct timespec[2]){{0}, {0}}, 0), 0);
    for (int run = 0; run < 1000; run++)
        store_samples("k", 1e-3, 1);
    assert_int_equal(find_files("*").count, 1);
    assert_int_equal(warning_count, 0);
}

static void overlapping_runs_keep_each_sample_once(void **state)
{
    (void)state;
    store_samples("k", 1e-3, 5);
    struct models *runs[2];
    for (int i = 0; i < 2; i++) {
        runs[i] = open_models(HEDDLE_MODELS_CALIBRATE);
        observe(square(runs[i], "k", 8), CPU, 1e-3, 1 + 7);
    }
    models_close(runs[0]);
    /* As if that run had died between publishing its file and removing the old one. */
    char copy[300];
    snprintf(copy, sizeof copy, "%s.json", find_files("*").first);
    assert_int_equal(link(find_files("*").first, copy), 0);
    assert_int_equal(stored_samples(), 5 + 7);
    models_close(runs[1]);
    assert_int_equal(stored_samples(), 5 + 7 + 7);
}

enum { PROCESSES = 8, RUNS = 40 };

/* Each run adds one sample to a shape that all processes use. */
static void run_often(size_t runs)
{
    for (size_t run = 0; run < runs; run++) {
        struct models *models = open_models(HEDDLE_MODELS_CALIBRATE);
        observe(square(models, "k", 1 + run % RUNS / 4), CPU, 1e-3, 2);
        models_close(models);
    }
    _exit(warning_count);
}

static void racing_processes_keep_each_sample_once(void **state)
{
    (void)state;
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            run_often(RUNS);
    for (int i = 0, status; i < PROCESSES; i++) {
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
    assert_int_equal(stored_samples(), PROCESSES * RUNS);
    assert_in_range(find_files("*").count, 1, PROCESSES);
}

static void a_killed_writer_loses_nothing_stored(void **state)
{
    (void)state;
    struct models *models = open_models(HEDDLE_MODELS_LEARN);
    observe(square(models, "k", 99), GPU, 1e-3, 4);
    models_close(models);
    for (unsigned round = 0; round < 30; round++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0)
            run_often(INT_MAX);
        usleep(1000 + 137 * round);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        models = open_models(HEDDLE_MODELS_FROZEN);
        assert_near(models_predict(square(models, "k", 99), GPU, 0), 1e-3, 1e-9);
        models_close(models);
    }
    assert_int_equal(warning_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_next_run_knows_what_was_learnt),
        TEST(a_cpus_first_time_is_stored_if_it_is_the_only_one),
        TEST(a_run_that_observed_nothing_writes_nothing),
        TEST(frozen_and_private_runs_change_no_file),
        TEST(tags_and_virtual_gpus_are_stored_apart),
        TEST(links_follow_the_card_and_not_its_number),
        TEST(an_old_estimate_is_checked_once),
        TEST(calibration_corrects_a_stable_estimate_that_has_become_wrong),
        TEST(samples_from_a_clock_that_runs_ahead_are_replaced_in_time),
        TEST(a_damaged_file_is_reported_and_set_aside),
        TEST(a_newer_file_is_reported_and_left_alone),
        TEST(pipes_and_huge_files_are_refused_at_once),
        TEST(an_unwritable_home_is_one_warning_at_the_start),
        TEST(names_stay_text),
        TEST(files_stay_small_with_endless_shapes),
        TEST(a_thousand_runs_leave_one_file),
        TEST(overlapping_runs_keep_each_sample_once),
        TEST(racing_processes_keep_each_sample_once),
        TEST(a_killed_writer_loses_nothing_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
