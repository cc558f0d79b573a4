/* The bodies of the assertions. */
#include "tests/support/check.h"

#include <string.h>

void check_status(heddle_status expected, heddle_status got, const char *call, const char *file, int line)
{
    if (got == expected)
        return;
    print_error("%s\nexpected %s, got %s: %s\n", call, heddle_status_name(expected), heddle_status_name(got),
                got == HEDDLE_OK ? "no error" : heddle_error());
    _fail(file, line);
}

void check_text(const char *whole, const char *text, const char *file, int line)
{
    if (whole && strstr(whole, text))
        return;
    print_error("expected \"%s\" in \"%s\"\n", text, whole ? whole : "NULL");
    _fail(file, line);
}

void check_patience(int polls, const char *condition, const char *file, int line)
{
    if (polls == 10000) {
        print_error("never true: %s\n", condition);
        _fail(file, line);
    }
    sleep_microseconds(1000);
}

heddle_runtime *start_on_rig(const heddle_config *config)
{
    heddle_runtime *runtime = NULL;
    OK(heddle_start(config, &runtime));
    watchdog_watch(runtime);
    if (rig->is_real && config->gpus != HEDDLE_NONE && heddle_worker_count(runtime, HEDDLE_GPU) != rig->gpus)
        fail_msg("a GPU was left out: %s", heddle_warning(runtime, 0));
    return runtime;
}

heddle_status stop_watched(heddle_runtime *runtime)
{
    watchdog_watch(NULL);
    return heddle_stop(runtime);
}

heddle_worker_info describe(const heddle_worker *worker)
{
    heddle_worker_info info = {0};
    OK(heddle_worker_describe(worker, &info));
    return info;
}

heddle_link_info describe_link(heddle_runtime *runtime, int from, int to)
{
    heddle_link_info info = {0};
    OK(heddle_link_describe(runtime, from, to, &info));
    return info;
}
