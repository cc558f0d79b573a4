/* Starts placed commands and waits for them. Neither ssh nor srun passes signals on as they are, so a second call
 * delivers each one, to the process that holds a random token. */
#include "fleet/tools/remote/start.h"

#include "fleet/tools/cluster_job/text.h"
#include "fleet/tools/common/memory.h"
#include "fleet/tools/common/process.h"
#include "tools/common/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SSH = 255, GRACE_SECONDS = 5 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static sigset_t awaited_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGALRM);
    for (size_t i = 0; i < sizeof passed_signals / sizeof *passed_signals; i++)
        sigaddset(&set, passed_signals[i]);
    return set;
}

void reset_signals(void (*handler)(int))
{
    for (size_t i = 0; i < sizeof passed_signals / sizeof *passed_signals; i++)
        signal(passed_signals[i], handler);
    signal(SIGPIPE, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void add_host_command(struct words *words, const struct host_command *placed)
{
    struct needs_arguments needs = needs_format(&placed->needs);
    for (int i = 0; i < needs.count; i++)
        ADD_WORDS(words, needs.text[i]);
    if (placed->needs.lease.among)
        add_word(words, "--among=%" PRIx64, placed->needs.lease.among);
    if (placed->cores)
        add_word(words, "--bind=%s", placed->cores);
    char *current = get_current_dir_name();
    if (placed->directory || current)
        add_word(words, "--directory=%s", placed->directory ? placed->directory : current);
    free(current);
    ADD_WORDS(words, "--");
    add_words(words, placed->command);
}

static struct words transport_for(const struct host_command *placed, const struct words *remote)
{
    struct words words = {0};
    if (placed->is_allocated) {
        add_srun(&words, placed->host->gpu_count);
        ADD_WORDS(&words, "--mpi=none", "--nodes=1", "--ntasks=1");
        add_word(&words, "--nodelist=%s", placed->host->name);
        end_srun_options(&words);
        add_words(&words, remote->items);
        return words;
    }
    struct words settings = ssh_settings(placed->host);
    ADD_WORDS(&words, "ssh");
    ARRAY_EACH (char *, setting, settings)
        ADD_WORDS(&words, "-o", *setting);
    char *line = quote_words(remote->items);
    add_word(&words, "%s", placed->host->name);
    add_word(&words, "exec %s", line);
    free(line);
    words_free(&settings);
    return words;
}

/* Runs `heddle launch` with the arguments on the host. The transport ignores the terminal's signals. */
static pid_t call(const struct host_command *placed, char *const *arguments, bool is_silent)
{
    pid_t child = fork_dependant();
    if (child != 0)
        return child;
    for (int stream = 0; is_silent && stream <= STDERR_FILENO; stream++)
        dup2(open("/dev/null", O_RDWR | O_CLOEXEC), stream);
    reset_signals(SIG_IGN);
    struct words remote = {0};
    add_heddle(&remote);
    add_words(&remote, arguments);
    struct words words = transport_for(placed, &remote);
    _exit(exec_words(&words));
}

static bool deliver(const struct host_command *placed, char *token, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    int ending = 1;
    pid_t child = call(placed, (char *[]){"--signal", token, text, NULL}, true);
    return child > 0 && waitpid(child, &ending, 0) == child && ending == 0;
}

static int relay(const struct host_command *placed)
{
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return complain(EXIT_FAILURE, "cannot get random bytes: %s", strerror(errno));
    char *token = printed("%" PRIx64 "-%" PRIx64, bits[0], bits[1]);
    struct words arguments = {0};
    ADD_WORDS(&arguments, "--placed", "--token", token);
    add_host_command(&arguments, placed);
    pid_t transport = call(placed, arguments.items, false);
    if (transport < 0)
        return complain(EXIT_FAILURE, "%s", heddle_error());
    sigset_t awaited = awaited_signals();
    int ending, last = 0;
    while (waitpid(transport, &ending, WNOHANG) != transport) {
        int number = sigwaitinfo(&awaited, NULL);
        if (number < 0 || number == SIGCHLD)
            continue;
        last = number;
        /* A command that has not yet started has no handler either. */
        if (!deliver(placed, token, number) && number != SIGUSR1 && number != SIGUSR2)
            kill(transport, SIGKILL);
    }
    return last && (WIFSIGNALED(ending) || WEXITSTATUS(ending) == EXIT_SSH) ? EXIT_SIGNALLED + last
                                                                            : exit_status_of(ending);
}

static int stand_in(const struct host_command *placed)
{
    if (placed->has_own_group)
        setpgid(0, 0);
    const int streams[] = {placed->input, placed->output, placed->errors};
    for (int i = 0; i < 3; i++)
        if (streams[i] && dup2(streams[i], i) < 0)
            return complain(EXIT_FAILURE, "cannot redirect a stream: %s", strerror(errno));
    closefrom(STDERR_FILENO + 1);
    signal(SIGCHLD, SIG_DFL);
    if (placed->is_allocated || !is_here(placed->host))
        return relay(placed);
    reset_signals(SIG_DFL);
    struct words words = {0};
    ADD_WORDS(&words, "heddle", "launch", "--placed");
    add_host_command(&words, placed);
    execv("/proc/self/exe", words.items);
    return complain(EXIT_FAILURE, "cannot run heddle again: %s", strerror(errno));
}

pid_t host_command_start(const struct host_command *placed)
{
    sigset_t awaited = awaited_signals(), before;
    sigprocmask(SIG_BLOCK, &awaited, &before); /* The caller's handlers must not run in the child. */
    pid_t child = fork_dependant();
    if (child == 0)
        _exit(stand_in(placed));
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

/* Children that have ended are 0. */
static void signal_all(const pid_t *children, int count, int number)
{
    for (int i = 0; i < count; i++)
        if (children[i] > 0)
            kill(children[i], number);
}

/* Returns how many still run, and sets `status` at the first failure. */
static int reap(pid_t *children, int count, int *status)
{
    int running = 0;
    for (int i = 0, ending; i < count; i++) {
        if (children[i] > 0 && waitpid(children[i], &ending, WNOHANG) == children[i]) {
            children[i] = 0;
            *status = *status ? *status : exit_status_of(ending);
        }
        running += children[i] > 0;
    }
    return running;
}

int host_command_run_all(const struct host_command *placed, int count)
{
    sigset_t awaited = awaited_signals(), before;
    sigprocmask(SIG_BLOCK, &awaited, &before);
    signal(SIGCHLD, SIG_DFL);
    pid_t *children = allocate(count, sizeof *children);
    int status = 0;
    for (int i = 0; i < count && !status; i++)
        if ((children[i] = host_command_start(&placed[i])) < 0)
            status = complain(EXIT_FAILURE, "%s", heddle_error());
    for (bool is_ending = false; reap(children, count, &status) > 0;) {
        if (status && !is_ending) {
            is_ending = true;
            signal_all(children, count, SIGTERM);
            alarm(GRACE_SECONDS);
        }
        siginfo_t info;
        int number = sigwaitinfo(&awaited, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        bool is_typed = info.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
        if (!is_typed || placed->has_own_group)
            signal_all(children, count, number == SIGALRM ? SIGKILL : number);
    }
    alarm(0);
    free(children);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
