/* `heddle simulate`: replays a trace or a graph under each policy, and prints the makespans and the bytes moved. */
#include "tools/simulate/simulate.h"

#include "base/text.h"
#include "base/units.h"
#include "tools/common/commands.h"
#include "tools/common/json.h"
#include "tools/timeline/read.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POLICIES = 64 };

struct comparison {
    struct timeline timeline;
    struct replay_options options;
    bool wants_json;
    const char *policies[MOST_POLICIES];
    struct replay_result results[MOST_POLICIES];
    size_t count;
};

static struct traffic recorded_traffic(const struct timeline *timeline)
{
    struct traffic traffic = {0};
    ARRAY_EACH (const struct recorded_link, link, timeline->links)
        traffic_add(&traffic, link->from, link->to, link->bytes);
    return traffic;
}

static bool has_staged_copies(const struct timeline *timeline)
{
    ARRAY_EACH (const struct recorded_copy, copy, timeline->copies)
        if (copy->is_staged)
            return true;
    return false;
}

static bool has_deferred_tasks(const struct timeline *timeline)
{
    ARRAY_EACH (const struct step, step, timeline->steps)
        if (step_deferral(step) > 0)
            return true;
    return false;
}

static void print_row(const char *kind, const char *policy, struct span span, struct traffic traffic, bool has_phases)
{
    printf("%-10s%12.3f ms", kind, 1e3 * span.makespan);
    if (has_phases)
        printf("%12.3f ms", 1e3 * span.last_phase);
    printf("%12s%12s%14s  %s\n", format_bytes(traffic.to_gpus).text, format_bytes(traffic.to_host).text,
           format_bytes(traffic.between_gpus).text, policy);
}

static void print_guesses(const struct comparison *comparison)
{
    bool has_any = false;
    for (size_t i = 0; i < comparison->count; i++) {
        size_t count = comparison->results[i].guesses;
        if (count > 0)
            printf("%sUnder %s, %zu task%s ran on a device that has no time for %s.\n", has_any ? "" : "\n",
                   comparison->policies[i], count, count == 1 ? "" : "s", count == 1 ? "it" : "them");
        has_any |= count > 0;
    }
    if (has_any)
        printf("Their times are guessed from nominal speeds, and may be far out. %s\n",
               comparison->timeline.sched ? "Run `heddle calibrate -- PROGRAM`, and add --models."
                                          : "Give each a \"cost\" there.");
}

static int print_table(const struct comparison *comparison)
{
    const struct timeline *timeline = &comparison->timeline;
    const struct replay_result *first = comparison->results;
    bool has_phases = first->phases > 1;
    printf("Simulated on %s, with %d CPU worker%s and %d GPU%s.\n",
           comparison->options.machine ? comparison->options.machine : "the recorded machine", first->cpus,
           first->cpus == 1 ? "" : "s", first->gpus, first->gpus == 1 ? "" : "s");
    if (has_phases)
        printf("The program's pauses between its %zu phases are left out.\n", first->phases);
    if (has_staged_copies(timeline))
        puts("The run copied memory that was not pinned, which the simulation takes to be as fast as pinned.");
    if (has_deferred_tasks(timeline))
        puts("The run deferred tasks, which in the simulation end as soon as their functions return.");
    printf("\n%25s%s%12s%12s%14s  policy\n", "makespan", has_phases ? "     last phase" : "", "to GPUs", "to host",
           "between GPUs");
    if (timeline->sched) {
        text_make_printable(timeline->sched);
        print_row("recorded", timeline->sched, first->recorded, recorded_traffic(timeline), has_phases);
    }
    for (size_t i = 0; i < comparison->count; i++)
        print_row(first[i].guesses ? "guessed" : "simulated", comparison->policies[i], first[i].simulated,
                  first[i].traffic, has_phases);
    print_guesses(comparison);
    return EXIT_SUCCESS;
}

static json_t *row_json(const char *policy, struct span span, struct traffic traffic, size_t guesses)
{
    return json_pack("{ss sf sf sI sI sI sI}", "policy", policy, "makespan", span.makespan, "last_phase",
                     span.last_phase, "bytes_to_gpus", (json_int_t)traffic.to_gpus, "bytes_to_host",
                     (json_int_t)traffic.to_host, "bytes_between_gpus", (json_int_t)traffic.between_gpus,
                     "guessed_tasks", (json_int_t)guesses);
}

static int print_json(const struct comparison *comparison)
{
    const struct timeline *timeline = &comparison->timeline;
    const struct replay_result *first = comparison->results;
    json_t *rows = json_array();
    for (size_t i = 0; i < comparison->count; i++)
        rows =
            appended(rows, row_json(comparison->policies[i], first[i].simulated, first[i].traffic, first[i].guesses));
    return output_json(json_pack(
        "{si si sI so so}", "cpus", first->cpus, "gpus", first->gpus, "phases", (json_int_t)first->phases, "recorded",
        timeline->sched ? row_json(timeline->sched, first->recorded, recorded_traffic(timeline), 0) : json_null(),
        "simulated", rows));
}

static int compare(struct comparison *comparison, const char *path)
{
    if (!comparison->options.machine && comparison->timeline.workers.count == 0)
        return complain(EXIT_USAGE, "%s lists no workers; name a machine file with --machine", path);
    forget_settings();
    for (size_t i = 0; i < comparison->count; i++) {
        comparison->options.sched = comparison->policies[i];
        if (!replay(&comparison->timeline, &comparison->options, &comparison->results[i]))
            return EXIT_FAILURE;
    }
    return comparison->wants_json ? print_json(comparison) : print_table(comparison);
}

static char *copy_setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? strdup(value) : NULL;
}

static const struct option options[] = {{"machine", required_argument, NULL, 'm'},
                                        {"sched", required_argument, NULL, 's'},
                                        {"first-run", no_argument, NULL, 'f'},
                                        {"models", no_argument, NULL, 'M'},
                                        {"trace", required_argument, NULL, 't'},
                                        {"json", no_argument, NULL, 'j'},
                                        {0}};

static int execute(const struct command *command, int argc, char **argv)
{
    struct comparison comparison = {0};
    char builtins[] = "eager,fit,model", *list = builtins;
    for (int option; (option = next_option(command, argc, argv)) != -1;) {
        if ((option == 'm' || option == 't') && !*optarg)
            return complain(EXIT_USAGE, "--%s needs a value", option == 'm' ? "machine" : "trace");
        comparison.options.trace = option == 't' ? optarg : comparison.options.trace;
        comparison.options.reads_models |= option == 'M';
        list = option == 's' ? optarg : list;
        comparison.options.machine = option == 'm' ? optarg : comparison.options.machine;
        comparison.options.hides_costs |= option == 'f';
        comparison.wants_json |= option == 'j';
    }
    if (optind + 1 < argc)
        return refuse_word(command, argv[optind + 1]);
    if (optind == argc)
        return complain(EXIT_USAGE, "simulate needs a trace; run a program with HEDDLE_TRACE=run.json to get one");
    for (const char *name; (name = strsep(&list, ","));) {
        if (!*name || comparison.count == MOST_POLICIES)
            return complain(EXIT_USAGE, "--sched needs 1 to %d policies, with one comma between each two",
                            MOST_POLICIES);
        comparison.policies[comparison.count++] = name;
    }
    if (comparison.options.trace && comparison.count > 1)
        return complain(EXIT_USAGE, "--trace writes one run; name one policy with --sched");
    if (comparison.options.reads_models && comparison.options.hides_costs)
        return complain(EXIT_USAGE, "a first run has no stored models; leave out --first-run or --models");

    if (!timeline_load(argv[optind], &comparison.timeline))
        return EXIT_FAILURE;
    comparison.options.home = copy_setting("HEDDLE_HOME");
    comparison.options.tag = copy_setting("HEDDLE_TAG");
    int status = compare(&comparison, argv[optind]);
    free(comparison.options.home);
    free(comparison.options.tag);
    timeline_free(&comparison.timeline);
    return status;
}

const struct command simulate_command = {
    .name = "simulate",
    .forms = "TRACE [OPTION...]\n",
    .summary = "Replay a trace in virtual time, under each policy",
    .help = "TRACE is from HEDDLE_TRACE=run.json, a graph written by hand, or a workflow in WfCommons' WfFormat. "
            "Settings have no effect here, but for where models are stored.\n"
            "\n"
            "--machine FILE\ta machine file (default: the machine that was recorded)\n"
            "--sched POLICY,...\tnames, and paths of plugins such as ./mine.so (default: eager,fit,model)\n"
            "--first-run\tmake the policies learn the tasks' costs, as with no stored models\n"
            "--models\ttake the times that the trace lacks from the stored models\n"
            "--trace FILE\twrite the simulated run's own trace, under one policy\n"
            "--json\tprint JSON\n",
    .options = options,
    .execute = execute};
