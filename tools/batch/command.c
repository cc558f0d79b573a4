/* `heddle batch`: runs a list of jobs over a cluster, or simulates a trace of them. */
#include "tools/batch/batch.h"
#include "tools/commands.h"

#include <stdlib.h>
#include <string.h>

#define POLICIES "gpu-aware, gpu-blind, gpu-blind-spread, first-fit or best-fit"

static int choose_policy(const char *name, struct batch_options *options)
{
    for (options->policy = batch_policies; options->policy->name; options->policy++)
        if (strcasecmp(name, options->policy->name) == 0)
            return 0;
    return complain(EXIT_USAGE, "unknown policy \"%s\"; choose " POLICIES, name);
}

static int take_value(struct batch_options *options, int flag, const char *word)
{
    switch (flag) {
    case 0:
        return 0;
    case 'p':
        return choose_policy(optarg, options);
    case 'l':
        options->folder = optarg;
        return 0;
    case 't':
        options->trace = optarg;
        return 0;
    case 'n':
        options->nodes = optarg;
        return 0;
    case ':':
        return complain(EXIT_USAGE, "%s needs a value", word);
    default:
        if (cluster_take(&options->cluster, flag))
            return 0;
        return complain(EXIT_USAGE, "batch does not take %s; a job's needs go on its line of the list", word);
    }
}

static int simulate(const struct batch_options *options)
{
    const struct cluster_choice *cluster = &options->cluster;
    if (options->list || options->folder || options->retries || cluster->hosts || cluster->session || cluster->is_local)
        return complain(EXIT_USAGE, "--simulate runs no jobs, so it takes no list, hosts, --logs or --retry");
    if (!options->trace || !options->nodes)
        return complain(EXIT_USAGE, "--simulate needs --trace JOBS.csv and --nodes NODES.csv");
    return batch_simulate(options);
}

static int execute(int argc, char **argv)
{
    struct batch_options options = {.policy = batch_policies, .shares = -1, .reserves = true};
    int simulates = false;
    const struct option flags[] = {{"simulate", no_argument, &simulates, true},
                                   {"all-at-once", no_argument, &options.all_at_once, true},
                                   {"share", no_argument, &options.shares, true},
                                   {"no-share", no_argument, &options.shares, false},
                                   {"no-reserve", no_argument, &options.reserves, false},
                                   {"retry", no_argument, &options.retries, true},
                                   {"json", no_argument, &options.as_json, true},
                                   {"policy", required_argument, NULL, 'p'},
                                   {"logs", required_argument, NULL, 'l'},
                                   {"trace", required_argument, NULL, 't'},
                                   {"nodes", required_argument, NULL, 'n'},
                                   CLUSTER_OPTIONS,
                                   {0}};
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;)
        if (take_value(&options, flag, argv[optind - 1]) != 0)
            return EXIT_USAGE;
    options.list = argv[optind];
    if (options.shares < 0)
        options.shares = options.policy->shares;
    if (simulates)
        return simulate(&options);
    if (options.trace || options.nodes || options.all_at_once)
        return complain(EXIT_USAGE, "--trace, --nodes and --all-at-once go with --simulate");
    if (argc - optind != 1)
        return complain(EXIT_USAGE, "batch needs one file that lists the jobs, a line each: needs, then a command");
    return batch_run(&options);
}

const struct command batch_command = {"batch",
                                      "JOBS " CLUSTER_USAGE " [--logs FOLDER] [--retry] [--json]\n"
                                      "--simulate --trace JOBS.csv --nodes NODES.csv [--all-at-once] [--json]\n"
                                      "... [--policy NAME] [--share | --no-share] [--no-reserve]",
                                      "Run a list of jobs over a cluster, or what is left of it. NAME is " POLICIES,
                                      execute};
