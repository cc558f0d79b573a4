/* The `heddle` command, whose path is this program's argument: its help, and `heddle info`. */
#include "tests/drivers/support.h"

#include <jansson.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *command;
static char output[16384]; /* Both streams. */

static int run(char *first, char *second)
{
    setenv("HEDDLE_MODELS", "private", 1);
    setenv("HEDDLE_CPUS", "2", 0);
    int file = memfd_create("output", 0), status = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, file, STDERR_FILENO);
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, command, &actions, NULL, (char *[]){command, first, second, NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
    memset(output, 0, sizeof output);
    assert_true(pread(file, output, sizeof output - 1, 0) > 0);
    close(file);
    return WEXITSTATUS(status);
}

static void use_machine(void)
{
    setenv("HEDDLE_MACHINE", file_with(JSON({
               "host_link" : "6GB/s",
               "peer_link" : "40GB/s",
               "latency" : "3us",
               "gpus" : [
                   {"name" : "A \"%s\" card", "sm" : "8.6", "memory" : "2GiB", "speed" : 30, "count" : 2},
                   {"memory" : "1MiB", "faults" : {"start" : true}}
               ]
           })),
           1);
    setenv("HEDDLE_GPU_BUDGET", "1GiB", 1);
}

static void tables_show_the_machine_and_why_a_gpu_is_left_out(void **state)
{
    (void)state;
    use_machine();
    assert_int_equal(run("info", NULL), 0);
    assert_has(output, "\ncpu 1 ");
    assert_has(output, "8.6      30  A \"%s\" card (virtual)\n");
    assert_has(output, "\ngpu 1        2.0 GiB     1.0 GiB\n");
    assert_has(output, "\nhost    gpu 0       6.0 GB/s      3.0 us  nominal\n");
    assert_has(output, "\ngpu 1   gpu 0      40.0 GB/s");
    assert_has(output, "\nwarning: ");
    assert_has(output, "an injected fault at start");
}

static void json_has_the_same(void **state)
{
    (void)state;
    use_machine();
    assert_int_equal(run("info", "--json"), 0);
    json_t *root = json_loads(output, 0, NULL), *other = NULL, *links = NULL;
    const char *model = "", *sm = "", *memory = "", *warning = "";
    int version = 0;
    json_int_t bytes = 0, budget = 0;
    assert_int_equal(json_unpack(root, "{si s[ooo{ss ss ss}!] s[oo{sI sI}!] so s[s!]}", "version", &version, "workers",
                                 &other, &other, &other, "model", &model, "sm", &sm, "memory", &memory, "memories",
                                 &other, &other, "bytes", &bytes, "budget", &budget, "links", &links, "warnings",
                                 &warning),
                     0);
    assert_true(version == 1 && bytes == 2147483648 && budget == 1073741824);
    assert_string_equal(model, "A \"%s\" card");
    assert_string_equal(sm, "8.6");
    assert_string_equal(memory, "gpu 1");
    assert_int_equal(json_array_size(links), 6);
    assert_true(json_number_value(json_object_get(json_array_get(links, 0), "bandwidth")) == 6e9);
    assert_has(warning, "an injected fault at start");
    json_decref(root);
}

static void it_says_when_there_is_no_gpu(void **state)
{
    (void)state;
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(run("info", NULL), 0);
    assert_has(output, "No usable GPU was found");
    setenv("HEDDLE_GPUS", "0", 1);
    assert_int_equal(run("info", NULL), 0);
    assert_has(output, "HEDDLE_GPUS=0");
}

static void help_lists_commands_and_settings(void **state)
{
    (void)state;
    assert_int_equal(run("--help", NULL), 0);
    assert_has(output, "\n  info  ");
    assert_has(output, "HEDDLE_TRACE=FILE");
    assert_int_equal(run("info", "--help"), 0);
    assert_has(output, "heddle info [--json]");
    assert_int_equal(run("--version", NULL), 0);
    assert_string_equal(output, "heddle " HEDDLE_VERSION "\n");
}

static void mistakes_fail_with_the_cause(void **state)
{
    (void)state;
    assert_int_equal(run(NULL, NULL), 2);
    assert_int_equal(run("inof", NULL), 2);
    assert_has(output, "unknown command \"inof\"");
    assert_int_equal(run("info", "--xml"), 2);
    assert_has(output, "--xml");
    setenv("HEDDLE_MACHINE", file_with(JSON({"gpu" : []})), 1);
    assert_int_equal(run("info", NULL), 1);
    assert_has(output, "unknown key \"gpu\"");
}

int main(int argc, char **argv)
{
    command = argv[1];
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(tables_show_the_machine_and_why_a_gpu_is_left_out),
        CLEAN_TEST(json_has_the_same),
        CLEAN_TEST(it_says_when_there_is_no_gpu),
        CLEAN_TEST(help_lists_commands_and_settings),
        CLEAN_TEST(mistakes_fail_with_the_cause),
    };
    return argc == 2 ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
