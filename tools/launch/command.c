/* `heddle launch`: maps a job, and starts its ranks. */
#include "tools/commands.h"
#include "tools/launch/launchers.h"
#include "tools/launch/remote.h"

#include <stdlib.h>
#include <string.h>

/* Two jobs that each hold a GPU that the other wants must not wait for ever. */
#define DEFAULT_TIMEOUT 60

typedef int launcher(const struct mapped *mapped, double timeout);

static launcher *launcher_named(const char *name)
{
    if (strcmp(name, "mpirun") == 0)
        return launch_with_mpirun;
    if (strcmp(name, "srun") == 0)
        return launch_with_srun;
    return strcmp(name, "ssh") == 0 ? launch_with_ssh : NULL;
}

static int launch(int argc, char **argv)
{
    static const struct option options[] = {
        CLUSTER_OPTIONS, NEEDS_WAIT_OPTIONS, {"launcher", required_argument, NULL, 'l'}, {0}};
    struct cluster_choice choice = {0};
    struct needs waiting = NEEDS_DEFAULT;
    const char *name = NULL;
    for (int option; (option = getopt_long(argc, argv, "+:", options, NULL)) != -1;) {
        if (option == 'l')
            name = optarg;
        else if (!cluster_take(&choice, option) && needs_take(&waiting, option, argv))
            return EXIT_USAGE;
    }
    if (!name)
        name = getenv("SLURM_JOB_ID") && !choice.is_local ? "srun" : "mpirun";
    launcher *start = launcher_named(name);
    if (!start)
        return complain(EXIT_USAGE, "--launcher is \"%s\"; choose mpirun, srun or ssh", name);
    struct mapped mapped;
    int status = mapped_make(argv + optind, &choice, &mapped);
    if (status == EXIT_SUCCESS)
        status = start(&mapped, waiting.timeout < 0 ? DEFAULT_TIMEOUT : waiting.timeout);
    mapped_free(&mapped);
    return status;
}

static int execute(int argc, char **argv)
{
    static const struct {
        const char *option;
        int (*execute)(int argc, char **argv);
    } arrivals[] = {{"--placed", arrive_placed},
                    {"--signal", arrive_signal},
                    {"--rank", arrive_rank},
                    {"--describe", arrive_describe}};
    for (size_t i = 0; argc > 1 && i < sizeof arrivals / sizeof *arrivals; i++)
        if (strcmp(argv[1], arrivals[i].option) == 0)
            return arrivals[i].execute(argc - 1, argv + 1);
    return launch(argc, argv);
}

const struct command launch_command = {
    "launch", CLUSTER_USAGE " [--launcher mpirun|srun|ssh] [--no-wait | --timeout SECONDS] JOB [ARGUMENT...]",
    "Map a job and run it, with each rank bound to its cores and holding leases on its GPUs", execute};
