/* `heddle run`: waits for a lease, and runs a command under it, here or in a virtual node. */
#include "tools/commands.h"
#include "tools/run/run.h"
#include "tools/vm/run.h"

static int execute(int argc, char **argv)
{
    enum { VM = 0x100, REBIND };
    static const struct option options[] = {NEEDS_GPU_OPTIONS,
                                            NEEDS_WAIT_OPTIONS,
                                            NEEDS_HOST_OPTIONS,
                                            {"vm", no_argument, NULL, VM},
                                            {"rebind", no_argument, NULL, REBIND},
                                            {0}};
    struct needs needs = NEEDS_DEFAULT;
    bool in_vm = false, may_rebind = false;
    for (int option; (option = getopt_long(argc, argv, "+:", options, NULL)) != -1;) {
        if (option == VM)
            in_vm = true;
        else if (option == REBIND)
            may_rebind = true;
        else if (needs_take(&needs, option, argv))
            return EXIT_USAGE;
    }
    if (!in_vm && (may_rebind || needs.cores || needs.host_memory))
        return complain(EXIT_USAGE, "--cores, --host-memory and --rebind describe a virtual node; give --vm too");
    if (!in_vm && needs.lease.count == HEDDLE_NONE)
        return complain(EXIT_USAGE, "--count is 0; give a whole number of GPUs, 1 or more");
    if (needs_check(&needs))
        return complain(EXIT_USAGE, "%s", heddle_error());
    if (optind == argc)
        return complain(EXIT_USAGE, "run needs a command, as in `heddle run --memory 800MB -- ./test`");
    return in_vm ? vm_run(&needs, may_rebind, argv + optind) : run_leased(&needs, argv + optind);
}

const struct command run_command = {
    "run",
    "[--sm 8.0] [--memory 800MB] [--count N] [--share] [--no-wait | --timeout SECONDS] -- COMMAND...\n"
    "--vm [--cores N] [--host-memory 4GB] [--rebind] [the options above] -- COMMAND...",
    "Wait for the least capable free GPUs that fit, and run a command on them, here or in a virtual node", execute};
