/* Usage: bench_lease HEDDLE. How long a freed card takes to reach its waiter, beside a plain flock.
 *
 * Each contender is a process that waits for the lock, writes a byte, and holds on until its input ends. The time runs
 * from ending the holder's input, or from killing it, to reading the next one's byte. */
#include "bench/figures.h"

#include <fcntl.h>
#include <heddle/lease.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 21, CROWD = 200, PATIENCE_MS = 60000 };

static const char *heddle;
static char lock_path[] = "/tmp/heddle-bench-XXXXXX", script[] = "echo; exec cat";
static int card_count;

static void require(bool is_so, const char *what)
{
    if (is_so)
        return;
    fprintf(stderr, "bench_lease: %s\n", what);
    unlink(lock_path);
    exit(EXIT_FAILURE);
}

/* ---- Contenders ---- */

static bool hold_on(void)
{
    char byte = '\n';
    return write(STDOUT_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 0;
}

static void by_lease(void)
{
    heddle_lease *lease = NULL;
    if (heddle_lease_acquire(&(heddle_lease_desc){.count = card_count}, &lease) == HEDDLE_OK && hold_on())
        heddle_lease_release(lease);
}

static void by_flock(void)
{
    int file = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (flock(file, LOCK_EX) == 0 && hold_on())
        close(file);
}

static void by_heddle_run(void)
{
    char count[16];
    snprintf(count, sizeof count, "%d", card_count);
    execlp(heddle, heddle, "run", "--count", count, "sh", "-c", script, NULL);
}

static void by_flock_command(void)
{
    execlp("flock", "flock", "--close", lock_path, "sh", "-c", script, NULL);
}

struct contender {
    pid_t pid;
    int input, output;
};

static struct contender start(void (*contend)(void))
{
    int input[2] = {0}, output[2] = {0};
    require(pipe(input) == 0 && pipe(output) == 0, "there are no more pipes");
    pid_t pid = fork();
    if (pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        contend();
        _exit(EXIT_SUCCESS);
    }
    require(pid > 0, "there are no more processes");
    close(input[0]);
    close(output[1]);
    return (struct contender){pid, input[1], output[0]};
}

/* The one that gets the lock within that time, or -1. */
static int winner(const struct contender *line, int count, int milliseconds)
{
    struct pollfd outputs[CROWD];
    for (int i = 0; i < count; i++)
        outputs[i] = (struct pollfd){.fd = line[i].output, .events = POLLIN};
    int ready = poll(outputs, (nfds_t)count, milliseconds);
    require(ready <= 1, "two hold the lock at once");
    for (int i = 0; i < count; i++)
        if (outputs[i].revents) {
            require(outputs[i].revents & POLLIN, "a contender failed");
            return i;
        }
    return -1;
}

static void end(struct contender contender)
{
    kill(contender.pid, SIGKILL);
    waitpid(contender.pid, NULL, 0);
    close(contender.input);
    close(contender.output);
}

/* ---- Measuring ---- */

static double milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, void (*contend)(void), int waiters, bool kills, int settle_ms)
{
    struct contender holder = start(contend), line[CROWD];
    double times[ROUNDS];
    require(winner(&holder, 1, PATIENCE_MS) == 0, "the cards stay busy");
    for (int i = 0; i < waiters; i++)
        line[i] = start(contend);
    for (int round = 0; round < ROUNDS; round++) {
        require(winner(line, waiters, settle_ms + (round ? 0 : 5 * waiters)) < 0, "two hold the lock at once");
        double since = milliseconds_now();
        if (kills) {
            kill(holder.pid, SIGKILL);
        } else {
            close(holder.input);
            holder.input = -1;
        }
        int next = winner(line, waiters, PATIENCE_MS);
        times[round] = milliseconds_now() - since;
        require(next >= 0, "nobody got the lock");
        end(holder);
        holder = line[next];
        line[next] = start(contend);
    }
    for (int i = 0; i < waiters; i++)
        end(line[i]);
    end(holder);

    char way[64];
    snprintf(way, sizeof way, "%s, %s", name, kills ? "killed" : "released");
    qsort(times, ROUNDS, sizeof *times, ascending);
    report_point("median ms", times[ROUNDS / 2], waiters, way);
    report_point("worst ms", times[ROUNDS - 1], waiters, way);
}

int main(int argc, char **argv)
{
    require(argc == 2, "give the path of the heddle command");
    heddle = argv[1];
    heddle_inventory *inventory = NULL;
    require(heddle_inventory_read(NULL, &inventory) == HEDDLE_OK, heddle_error());
    while (heddle_inventory_card(inventory, (size_t)card_count))
        card_count++;
    bool is_virtual = card_count && heddle_inventory_card(inventory, 0)->is_virtual;
    heddle_inventory_free(inventory);
    if (!card_count) {
        fputs("bench_lease: there is no GPU; set HEDDLE_MACHINE\n", stderr);
        return SKIPPED;
    }
    require(mkstemp(lock_path) >= 0, "cannot make a file to lock");

    int settle_ms = is_virtual ? 30 : 250; /* For a newcomer to fall asleep; NVML is slow to start. */
    for (int kills = 0; kills < 2; kills++) {
        measure("lease", by_lease, 1, kills, settle_ms);
        measure("flock()", by_flock, 1, kills, 30);
        measure("heddle run", by_heddle_run, 1, kills, settle_ms);
        measure("flock command", by_flock_command, 1, kills, 30);
    }
    if (is_virtual) {
        measure("lease", by_lease, CROWD, false, settle_ms);
        measure("flock()", by_flock, CROWD, false, settle_ms);
    }
    unlink(lock_path);
    return EXIT_SUCCESS;
}
