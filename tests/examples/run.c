/* Runs the example programs as a user would, in a scratch directory. */
#include "tests/examples/run.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char directory[] = "scratch-XXXXXX", output[16384];

void write_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

int enter_scratch_directory(void **state)
{
    (void)state;
    char self[PATH_MAX]; /* The examples are beside this program. */
    if (!realpath("/proc/self/exe", self) || !mkdtemp(directory) || chdir(directory) != 0)
        return -1;
    write_file("two.json", "{\"gpus\": [{\"name\": \"Mid\", \"sm\": \"8.0\", \"memory\": \"16MiB\", \"count\": 2}]}");
    write_file("tiny.json", "{\"gpus\": [{\"name\": \"Tiny\", \"sm\": \"8.0\", \"memory\": \"64KiB\", \"count\": 2}]}");
    return setenv("HEDDLE_MODELS", "private", 1) || setenv("PATH", dirname(self), 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch_directory(void **state)
{
    (void)state;
    return chdir("..") || nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int spawn_and_wait(char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, "/usr/bin/env", &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void run(int status, const char *settings, const char *command)
{
    char line[512], *rest = line, *arguments[sizeof line / 2];
    snprintf(line, sizeof line, "env %s %s", settings, command);
    for (size_t i = 0; (arguments[i] = strtok_r(rest, " ", &rest)); i++)
        ;
    int actual = spawn_and_wait(arguments);

    FILE *file = fopen("output", "r");
    assert_non_null(file);
    output[fread(output, 1, sizeof output - 1, file)] = '\0';
    fclose(file);
    if (actual != status || printed("Sanitizer") || printed("runtime error"))
        fail_msg("%s %s: status %d, expected %d:\n%s", settings, command, actual, status, output);
}

bool printed(const char *text)
{
    return strstr(output, text) != NULL;
}

void assert_printed(const char *text)
{
    if (!printed(text))
        fail_msg("expected \"%s\" in:\n%s", text, output);
}

double figure(const char *label)
{
    assert_printed(label);
    double value = NAN;
    for (const char *found = strstr(output, label); found; found = strstr(found + 1, label))
        value = strtod(found + strlen(label), NULL);
    return value;
}

void assert_figure(const char *label, double expected, double tolerance)
{
    if (!(fabs(figure(label) - expected) <= tolerance))
        fail_msg("expected \"%s\" within %g of %.15g in:\n%s", label, tolerance, expected, output);
}
