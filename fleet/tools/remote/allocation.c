/* Learns what a Slurm allocation holds, by asking `heddle` on each of its nodes. */
#include "fleet/tools/remote/allocation.h"

#include "fleet/tools/common/memory.h"
#include "fleet/tools/common/process.h"
#include "fleet/tools/remote/cores.h"
#include "fleet/tools/remote/remote.h"
#include "tools/common/commands.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : 0;
}

/* Where Slurm does not confine a job, the job sees more than it was given. */
static void keep_to_allocation(json_t *node, const heddle_host *host)
{
    long long cpus = number_in("SLURM_CPUS_ON_NODE"), mebibytes = number_in("SLURM_MEM_PER_NODE");
    mebibytes = mebibytes ? mebibytes : cpus * number_in("SLURM_MEM_PER_CPU");
    int cores = usable_cores();
    json_object_set_new(node, "cores", json_integer(cpus > 0 && cpus < cores ? cpus : cores));
    if (mebibytes > 0 && (size_t)mebibytes < host->memory >> 20)
        json_object_set_new(node, "memory", json_integer(mebibytes << 20));
    json_object_set_new(node, "name", json_string(getenv("SLURMD_NODENAME")));
}

int on_host_describe(int argc, char **argv)
{
    if (argc != 1 || !getenv("SLURMD_NODENAME"))
        return complain(EXIT_USAGE, "%s is for heddle's own use", argv[0]);
    /* Without GPUs in the allocation, Slurm leaves the variable unset on a node that has some. */
    setenv("CUDA_VISIBLE_DEVICES", "", false);
    heddle_cluster *cluster;
    if (heddle_discover(&(heddle_discover_desc){.modules = HEDDLE_DISCOVER_CUDA}, &cluster))
        return complain(EXIT_FAILURE, "%s", heddle_error());
    struct memory_stream text;
    heddle_cluster_write(cluster, stream_open(&text));
    char *written = stream_close(&text);
    json_t *file = json_loads(written, 0, NULL), *node = json_array_get(json_object_get(file, "hosts"), 0);
    keep_to_allocation(node, heddle_cluster_host(cluster, 0));
    int failed = json_dumpf(node, stdout, JSON_INDENT(1)); /* srun keeps short lines whole. */
    putchar('\n');
    json_decref(file);
    free(written);
    heddle_cluster_free(cluster);
    return failed ? complain(EXIT_FAILURE, "cannot describe this node") : EXIT_SUCCESS;
}

/* The nodes' lines come mixed, each after its node's number and a colon. */
static char *gather(FILE *lines, int count)
{
    struct memory_stream all, *nodes = allocate(count, sizeof *nodes);
    for (int i = 0; i < count; i++)
        stream_open(&nodes[i]);
    char *line = NULL, *rest;
    for (size_t room = 0; getline(&line, &room, lines) > 0;) {
        long node = strtol(line, &rest, 10);
        if (*rest == ':' && node >= 0 && node < count)
            fputs(rest + 1, nodes[node].stream);
    }
    free(line);
    fputs("{\"version\": 1, \"hosts\": [", stream_open(&all));
    for (int i = 0; i < count; i++) {
        char *node = stream_close(&nodes[i]);
        fprintf(all.stream, "%s%s", node, i + 1 < count ? "," : "]}");
        free(node);
    }
    free(nodes);
    return stream_close(&all);
}

/* A step has the same number on each node. scontrol has a line such as "GRES=gpu:a100:2(IDX:0-1)" for each kind of
 * node. */
static size_t fewest_gpus(void)
{
    FILE *lines =
        popen("scontrol --details show job \"$SLURM_JOB_ID\"", "r"); // NOLINT(cert-env33-c): nothing is put in.
    size_t fewest = 0, most = 0;
    char *line = NULL;
    for (size_t room = 0; lines && getline(&line, &room, lines) > 0;) {
        size_t gpus = 0;
        const char *gres = strstr(line, " CPU_IDs=") ? strstr(line, " GRES=") : NULL;
        for (const char *end; gres && (gres = strstr(gres, "gpu:")) && (end = strstr(gres, "(IDX")); gres = end)
            gpus += strtoul((const char *)memrchr(gres, ':', (size_t)(end - gres)) + 1, NULL, 10);
        fewest = gpus && (!fewest || gpus < fewest) ? gpus : fewest;
        most = gpus > most ? gpus : most;
    }
    free(line);
    if (lines)
        pclose(lines);
    if (fewest < most)
        complain(0,
                 "warning: the nodes have from %zu to %zu GPUs, and only %zu of each can be used; allocate with "
                 "--gpus-per-node",
                 fewest, most, fewest);
    return fewest;
}

static int ask_nodes(int count, int output)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO); /* srun would use up what is meant for the job. */
    dup2(output, STDOUT_FILENO);
    struct words words = {0};
    add_srun(&words, are_gpus_for_tasks() ? fewest_gpus() : 0);
    ADD_WORDS(&words, "--mpi=none", "--label", "--ntasks-per-node=1");
    add_word(&words, "--nodes=%d", count);
    add_word(&words, "--ntasks=%d", count);
    end_srun_options(&words);
    add_heddle(&words);
    ADD_WORDS(&words, "--describe");
    return exec_words(&words);
}

char *describe_allocation(void)
{
    long long count = number_in("SLURM_JOB_NUM_NODES");
    int ends[2], ending = 1;
    char *text = NULL;
    if (count > 0 && count <= HEDDLE_MAX_HOSTS && pipe2(ends, O_CLOEXEC) == 0) {
        pid_t child = fork_dependant();
        if (child == 0)
            _exit(ask_nodes((int)count, ends[1]));
        close(ends[1]);
        FILE *lines = fdopen(ends[0], "r");
        if (!lines)
            out_of_memory();
        text = gather(lines, (int)count);
        fclose(lines);
        if (child > 0)
            waitpid(child, &ending, 0);
    }
    if (ending == 0)
        return text;
    free(text);
    heddle_fail(0, "srun could not ask the nodes of Slurm job %s what they have; give --hosts FILE or --local instead",
                getenv("SLURM_JOB_ID"));
    return NULL;
}
