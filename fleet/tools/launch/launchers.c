/* mpirun and srun are told only which host each rank is on, and start the same command for all. That command looks up
 * the rest in a plan, which travels in the environment: there no word is split or expanded, and no file is shared.
 *
 *     HEDDLE_PLAN_G_N   word N of group G's arguments to --placed
 *     HEDDLE_PLAN_B     "GROUP CORES GPUS" for each rank of block B, since one variable cannot hold all */
#include "fleet/tools/launch/launchers.h"

#include "fleet/tools/common/memory.h"
#include "fleet/tools/launch/on_host.h"
#include "fleet/tools/remote/start.h"
#include "tools/common/commands.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PLAN "HEDDLE_PLAN_"
enum { BLOCK = 1024 };

/* What the ranks of a group have in common. `command` gets its words. */
static struct host_command placed_group(const struct cluster_job *job, const struct group *group, double timeout,
                                        struct words *command)
{
    add_word(command, "HEDDLE_RANKS=%d", job->ranks);
    add_word(command, "HEDDLE_GROUP=%s", group->name);
    char *const *word = group->command;
    if (group->is_declared && !strchr(*word, '/')) /* It was read from here, and not looked up in PATH. */
        add_word(command, "./%s", *word++);
    add_words(command, word);
    struct host_command placed = {.needs = group->needs, .command = command->items};
    placed.needs.timeout = timeout;
    return placed;
}

static void export(struct words *names, const char *value)
{
    if (setenv(names->items[names->count - 1], value, true) != 0)
        out_of_memory();
}

/* Returns the variables' names. */
static struct words export_plan(const struct mapping *mapping, double timeout)
{
    const struct cluster_job *job = &mapping->job;
    struct words names = {0};
    for (int g = 0; g < job->groups.count; g++) {
        struct words command = {0}, arguments = {0};
        struct host_command placed = placed_group(job, &job->groups.items[g], timeout, &command);
        add_host_command(&arguments, &placed);
        for (int i = 0; i < arguments.count; i++) {
            add_word(&names, PLAN "%d_%d", g, i);
            export(&names, arguments.items[i]);
        }
        words_free(&command);
        words_free(&arguments);
    }
    for (int first = 0; first < job->ranks; first += BLOCK) {
        struct memory_stream block;
        stream_open(&block);
        for (int rank = first; rank < MIN(first + BLOCK, job->ranks); rank++)
            fprintf(block.stream, "%td %s %" PRIx64 " ", group_of(job, rank) - job->groups.items,
                    cores_of_rank(mapping, rank).text, mapping->placement.ranks[rank].gpus);
        add_word(&names, PLAN "%d", first / BLOCK);
        export(&names, stream_close(&block));
        free(block.text);
    }
    return names;
}

/* Adds the rank's own arguments to --placed, and its group's. */
static bool read_plan(int rank, struct words *arguments)
{
    char name[64], group[8], cores[24], gpus[24];
    snprintf(name, sizeof name, PLAN "%d", rank / BLOCK);
    const char *block = getenv(name), *word;
    for (int i = 0, length; i <= rank % BLOCK; i++, block += length)
        if (!block || sscanf(block, "%7s %23s %23s%n", group, cores, gpus, &length) != 3)
            return false;
    ADD_WORDS(arguments, "--placed", "--bind", cores, "--among", gpus);
    for (int i = 0; snprintf(name, sizeof name, PLAN "%s_%d", group, i), (word = getenv(name)); i++)
        add_word(arguments, "%s", word);
    return true;
}

static void forget_plan(void)
{
    char **kept = environ;
    for (char **setting = environ; *setting; setting++)
        if (strncmp(*setting, PLAN, strlen(PLAN)) != 0)
            *kept++ = *setting;
    *kept = NULL;
}

int on_host_rank(int argc, char **argv)
{
    static struct words arguments; /* The environment comes to point into them. */
    const char *text = argc == 2 ? getenv(argv[1]) : NULL;
    int rank = text ? (int)strtol(text, NULL, 10) : -1;
    if (rank < 0 || !read_plan(rank, &arguments))
        return complain(EXIT_FAILURE,
                        "a rank did not get its number or its plan; is the launcher Open MPI's, MPICH's or Slurm's?");
    setenv("HEDDLE_RANK", text, true);
    forget_plan();
    int status = on_host_run(arguments.count, arguments.items);
    const char *hydra = strcmp(argv[1], "PMI_RANK") == 0 ? getenv("PMI_FD") : NULL;
    if (status && hydra) /* It would let the other ranks run on, unless the program had called MPI_Init(). */
        dprintf((int)strtol(hydra, NULL, 10), "cmd=abort exitcode=%d\n", status);
    return status;
}

/* A line for each rank. This machine is called `here`, unless that is NULL. */
static char *host_list(const struct mapping *mapping, const char *here)
{
    struct memory_stream list;
    stream_open(&list);
    for (int rank = 0; rank < mapping->job.ranks; rank++) {
        const heddle_host *host = host_of_rank(mapping, rank);
        fprintf(list.stream, "%s\n", here && is_here(host) ? here : host->name);
    }
    char *path = path_with(stream_close(&list));
    free(list.text);
    return path;
}

/* With -F, ssh reads no other configuration unless told to. */
static char *ssh_configuration(const struct mapping *mapping)
{
    struct memory_stream file;
    stream_open(&file);
    for (int rank = 0; rank < mapping->job.ranks; rank++) {
        if (mapping->placement.ranks[rank].first_core > 0)
            continue;
        struct words settings = ssh_settings(host_of_rank(mapping, rank));
        fprintf(file.stream, "Host %s\n", host_of_rank(mapping, rank)->name);
        ARRAY_EACH (char *, setting, settings)
            fprintf(file.stream, "%s\n", *setting);
        words_free(&settings);
    }
    fputs("Host *\nInclude ~/.ssh/config /etc/ssh/ssh_config\n", file.stream);
    char *path = path_with(stream_close(&file));
    free(file.text);
    return path;
}

static int start_ranks(struct words *words, char *rank_variable)
{
    add_heddle(words);
    ADD_WORDS(words, "--rank", rank_variable);
    int status = exec_words(words);
    words_free(words);
    return status;
}

/* MPICH's launcher, which Intel MPI and MVAPICH have too. */
static bool is_hydra(void)
{
    FILE *said = popen("mpirun --version 2>&1", "r"); // NOLINT(cert-env33-c): nothing is put in.
    char text[256] = "";
    while (said && !strstr(text, "HYDRA") && !strstr(text, "Intel") && fgets(text, sizeof text, said))
        continue;
    if (said)
        pclose(said);
    return strstr(text, "HYDRA") || strstr(text, "Intel");
}

/* Each passes over the others' variables: Hydra, Open MPI 4 and Open MPI 5. Other hosts cannot read ssh's
 * configuration, so this one starts them all. */
static void export_parameters(const char *ssh)
{
    char *options = printed("-F %s", ssh);
    const char *const parameters[][2] = {
        {"HYDRA_LAUNCHER_EXTRA_ARGS", options},    {"OMPI_MCA_plm_rsh_args", options},
        {"OMPI_MCA_plm_rsh_no_tree_spawn", "1"},   {"OMPI_MCA_orte_keep_fqdn_hostnames", "1"},
        {"PRTE_MCA_plm_ssh_args", options},        {"PRTE_MCA_plm_ssh_no_tree_spawn", "1"},
        {"PRTE_MCA_prte_keep_fqdn_hostnames", "1"}};
    for (size_t i = 0; i < sizeof parameters / sizeof *parameters; i++)
        if (setenv(parameters[i][0], parameters[i][1], true) != 0)
            out_of_memory();
    free(options);
}

static char *join_names(const struct words *names)
{
    struct memory_stream list;
    stream_open(&list);
    for (int i = 0; i < names->count; i++)
        fprintf(list.stream, "%s%s", i ? "," : "", names->items[i]);
    return stream_close(&list);
}

int launch_with_mpirun(const struct mapping *mapping, double timeout)
{
    struct utsname here; /* It may have been announced under a name that mpirun would not know it by. */
    uname(&here);
    char *hosts = host_list(mapping, here.nodename), *ssh = ssh_configuration(mapping);
    struct words words = {0}, names = export_plan(mapping, timeout);
    bool has_hydra = is_hydra();
    if (hosts && ssh) {
        export_parameters(ssh);
        char *list = join_names(&names); /* Hydra would pass on all this host's variables, such as its GPUs. */
        if (has_hydra)
            ADD_WORDS(&words, "mpirun", "-f", hosts, "-bind-to", "none", "-genvlist", list);
        else
            ADD_WORDS(&words, "mpirun", "--hostfile", hosts, "--map-by", "seq", "--bind-to", "none", "--oversubscribe");
        free(list);
        for (int i = 0; !has_hydra && i < names.count; i++)
            ADD_WORDS(&words, "-x", names.items[i]);
        ADD_WORDS(&words, "-n");
        add_word(&words, "%d", mapping->job.ranks);
    }
    free(hosts);
    free(ssh);
    words_free(&names);
    return words.count ? start_ranks(&words, has_hydra ? "PMI_RANK" : "OMPI_COMM_WORLD_RANK")
                       : complain(EXIT_FAILURE, "%s", heddle_error());
}

int launch_with_srun(const struct mapping *mapping, double timeout)
{
    /* The allocation's own layout would be taken for this step's. */
    static const char *const layout[] = {"SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS_PER_NODE"};
    for (size_t i = 0; i < sizeof layout / sizeof *layout; i++)
        unsetenv(layout[i]);
    char *hosts = host_list(mapping, NULL);
    if (!hosts)
        return complain(EXIT_FAILURE, "%s", heddle_error());
    struct words words = {0}, names = export_plan(mapping, timeout);
    add_srun(&words, host_of_rank(mapping, 0)->gpu_count);
    ADD_WORDS(&words, "--distribution=arbitrary", "--nodelist", hosts, "--kill-on-bad-exit=1", "--input=0");
    add_word(&words, "--ntasks=%d", mapping->job.ranks);
    end_srun_options(&words);
    words_free(&names);
    free(hosts);
    return start_ranks(&words, "SLURM_PROCID");
}

int launch_with_ssh(const struct mapping *mapping, double timeout)
{
    int ranks = mapping->job.ranks, nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct host_command *placed = allocate(ranks, sizeof *placed);
    struct words *commands = allocate(ranks, sizeof *commands);
    struct cores_text *cores = allocate(ranks, sizeof *cores);
    for (int rank = 0; rank < ranks; rank++) {
        add_word(&commands[rank], "HEDDLE_RANK=%d", rank);
        cores[rank] = cores_of_rank(mapping, rank);
        placed[rank] = placed_group(&mapping->job, group_of(&mapping->job, rank), timeout, &commands[rank]);
        placed[rank].host = host_of_rank(mapping, rank);
        placed[rank].cores = cores[rank].text;
        placed[rank].needs.lease.among = mapping->placement.ranks[rank].gpus;
        placed[rank].input = rank ? nothing : 0;
    }
    int status = host_command_run_all(placed, ranks);
    for (int rank = 0; rank < ranks; rank++)
        words_free(&commands[rank]);
    free(placed);
    free(commands);
    free(cores);
    close(nothing);
    return status;
}
