/* Builds the command lines that reach other hosts. */
#include "fleet/tools/remote/remote.h"

#include "fleet/tools/common/memory.h"
#include "tools/common/commands.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

void add_word(struct words *words, const char *format, ...)
{
    char *word;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&word, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    APPEND(*words, word);
    APPEND(*words, NULL);
    words->count--;
}

void add_words(struct words *words, char *const *more)
{
    for (; more && *more; more++)
        add_word(words, "%s", *more);
}

void words_free(struct words *words)
{
    ARRAY_EACH (char *, word, *words)
        free(*word);
    free(words->items);
    *words = (struct words){0};
}

int exec_words(const struct words *words)
{
    static const char *const packages[][2] = {
        {"ssh", "openssh-client"}, {"mpirun", "openmpi-bin"}, {"srun", "slurm-client"}};
    const char *program = words->items[0];
    execvp(program, words->items);
    for (size_t i = 0; errno == ENOENT && i < sizeof packages / sizeof *packages; i++)
        if (strcmp(program, packages[i][0]) == 0)
            return complain(EX_UNAVAILABLE, "%s is not on PATH; install %s", program, packages[i][1]);
    return complain(EXIT_FAILURE, "cannot run %s: %s", program, strerror(errno));
}

bool are_gpus_for_tasks(void)
{
    return getenv("SLURM_GPUS") || getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_NTASKS_PER_GPU");
}

/* A step would take those options to be about its own tasks. Given the job's total, Slurm 22.05 leaves some out. */
void add_srun(struct words *words, size_t gpus)
{
    static const char *const inherited[] = {"SLURM_GPUS",     "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU",
                                            "SLURM_GPU_BIND", "SLURM_TRES_BIND",     "SLURM_TRES_PER_TASK"};
    ADD_WORDS(words, "srun", "--overlap", "--whole", "--cpu-bind=none", "--export=ALL");
    if (are_gpus_for_tasks() && gpus > 0)
        add_word(words, "--gpus-per-node=%zu", gpus);
    for (size_t i = 0; i < sizeof inherited / sizeof *inherited; i++)
        unsetenv(inherited[i]);
}

/* srun passes on the end of its input when all nodes have joined. A node that is finishing just then resets the
 * connection, which loses its output and aborts the step. So where there is no input, tasks first wait for its end. */
void end_srun_options(struct words *words)
{
    struct stat input, nothing;
    if (fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &nothing) == 0 && S_ISCHR(input.st_mode) &&
        input.st_rdev == nothing.st_rdev)
        ADD_WORDS(words, "sh", "-c", "(read -r line); exec \"$@\"", "sh");
}

void add_heddle(struct words *words)
{
    char *self = realpath("/proc/self/exe", NULL);
    ADD_WORDS(words, "sh", "-c", "test -x \"$0\" && exec \"$0\" \"$@\"; exec heddle \"$@\"", self ? self : "/dev/null",
              "launch");
    free(self);
}

bool is_here(const heddle_host *host)
{
    return !host || (host->is_local && !*host->ssh_address && !host->ssh_port && !*host->ssh_user);
}

/* In ssh's configuration, quotes keep a path whole and % starts a token. */
static void add_path(struct words *settings, const char *key, const char *path)
{
    char *escaped = allocate(2 * strlen(path) + 1, 1), *out = escaped;
    for (const char *letter = path; *letter; letter++) {
        if (strchr("%\"\\", *letter))
            *out++ = *letter == '%' ? '%' : '\\';
        *out++ = (char)(*letter == '\n' ? '?' : *letter);
    }
    if (*path)
        add_word(settings, "%s=\"%s\"", key, escaped);
    free(escaped);
}

struct words ssh_settings(const heddle_host *host)
{
    struct words settings = {0};
    ADD_WORDS(&settings, "BatchMode=yes", "RequestTTY=no", "ConnectTimeout=60", "ServerAliveInterval=30");
    if (*host->ssh_address)
        add_word(&settings, "HostName=%s", host->ssh_address);
    if (host->ssh_port)
        add_word(&settings, "Port=%d", host->ssh_port);
    if (*host->ssh_user)
        add_word(&settings, "User=%s", host->ssh_user);
    add_path(&settings, "IdentityFile", host->ssh_identity);
    add_path(&settings, "UserKnownHostsFile", host->ssh_known_hosts);
    return settings;
}

/* It lives in memory, so that nothing is left behind however the process ends. */
char *path_with(const char *text)
{
    int file = memfd_create("heddle", 0);
    if (file >= 0 && dprintf(file, "%s", text) >= 0)
        return printed("/proc/%d/fd/%d", getpid(), file);
    heddle_fail(0, "cannot make a file in memory: %s", strerror(errno));
    return NULL;
}
