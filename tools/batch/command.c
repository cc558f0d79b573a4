/* `heddle batch`: runs a list of jobs over a cluster, or simulates a trace of them. */
#include "tools/batch/batch.h"
#include "tools/commands.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const struct batch_policy *policy_named(const char *name)
{
    for (const struct batch_policy *policy = batch_policies; policy->name; policy++)
        if (strcasecmp(name, policy->name) == 0)
            return policy;
    return NULL;
}

static int execute(int argc, char **argv)
{
    int simulates = false, shares = -1, reserves = true, as_json = false, all_at_once = false;
    const struct option flags[] = {
        {"simulate", no_argument, &simulates, true},   {"all-at-once", no_argument, &all_at_once, true},
        {"share", no_argument, &shares, true},         {"no-share", no_argument, &shares, false},
        {"no-reserve", no_argument, &reserves, false}, {"json", no_argument, &as_json, true},
        {"policy", required_argument, NULL, 'p'},      {"trace", required_argument, NULL, 't'},
        {"nodes", required_argument, NULL, 'n'},       {0}};
    struct batch_options options = {.policy = batch_policies};
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == 'p' && !(options.policy = policy_named(optarg)))
            return complain(
                EXIT_USAGE,
                "unknown policy \"%s\"; choose gpu-aware, gpu-blind, gpu-blind-spread, first-fit or best-fit", optarg);
        if (flag == 't')
            options.trace = optarg;
        if (flag == 'n')
            options.nodes = optarg;
        if (flag == ':' || flag == '?')
            return complain(EXIT_USAGE,
                            flag == ':' ? "%s needs a value" : "batch does not take %s; see `heddle batch --help`",
                            argv[optind - 1]);
    }
    options.shares = shares < 0 ? options.policy->shares : shares;
    options.reserves = reserves;
    options.as_json = as_json;
    options.all_at_once = all_at_once;
    if (!simulates || !options.trace || !options.nodes || optind < argc)
        return complain(EXIT_USAGE, "a simulation takes --trace JOBS.csv and --nodes NODES.csv, and no other file");
    return batch_simulate(&options);
}

const struct command batch_command = {"batch", "--simulate --trace JOBS.csv --nodes NODES.csv", "Run a list of jobs",
                                      execute};
