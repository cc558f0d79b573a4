/* `heddle run`: waits for a lease, and runs a command under it. */
#include "tools/commands.h"
#include "tools/run/run.h"

#include <stdlib.h>

static int parse(int argc, char **argv, struct needs *needs)
{
    static const struct option options[] = {NEEDS_GPU_OPTIONS, NEEDS_WAIT_OPTIONS, {0}};
    for (int option; (option = getopt_long(argc, argv, "+:", options, NULL)) != -1;)
        if (needs_take(needs, option, argv))
            return EXIT_USAGE;
    if (needs->lease.count == HEDDLE_NONE)
        return complain(EXIT_USAGE, "--count is 0; give a whole number of GPUs, 1 or more");
    if (needs_check(needs))
        return complain(EXIT_USAGE, "%s", heddle_error());
    if (optind == argc)
        return complain(EXIT_USAGE, "run needs a command, as in `heddle run --memory 800MB -- ./test`");
    return EXIT_SUCCESS;
}

static int execute(int argc, char **argv)
{
    struct needs needs = NEEDS_DEFAULT;
    return parse(argc, argv, &needs) ? EXIT_USAGE : run_leased(&needs, argv + optind);
}

const struct command run_command = {
    "run", "[--sm 8.0] [--memory 800MB] [--count N] [--share] [--no-wait | --timeout SECONDS] -- COMMAND...",
    "Wait for the least capable free GPUs that fit, and run a command on them", execute};
