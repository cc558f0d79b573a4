/* The `heddle` command: finds the subcommand, and gives help. */
#include "tools/commands.h"

#include <errno.h>
#include <heddle/heddle.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name, *arguments, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
#define ENTRY(name, spelling, arguments, summary) {spelling, arguments, summary, name##_command},
    COMMANDS(ENTRY)
#undef ENTRY
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

int complain(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("heddle: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

void forget_settings(void)
{
    char variable[64];
    for (size_t i = 0; heddle_setting_help(i) != NULL; i++)
        if (sscanf(heddle_setting_help(i), "%63[^=]", variable) == 1)
            unsetenv(variable);
}

static void print_usage(FILE *stream, const struct command *command)
{
    fprintf(stream, "  heddle %s %s\n      %s\n", command->name, command->arguments, command->summary);
}

static void print_help(FILE *stream)
{
    fputs("Heddle runs task graphs on a node's CPUs and GPUs.\n\nUsage:\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        print_usage(stream, &commands[i]);
    fputs("  heddle --help\n  heddle --version\n\nSettings, for this command and every program that uses Heddle:\n",
          stream);
    for (size_t i = 0; heddle_setting_help(i) != NULL; i++)
        fprintf(stream, "  %s\n", heddle_setting_help(i));
}

static bool asks_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (asks_help(argv[0]) || strcmp(argv[0], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("heddle " HEDDLE_VERSION);
        return EXIT_SUCCESS;
    }
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++) {
        if (strcmp(argv[0], command->name) != 0)
            continue;
        if (argc == 1 || !asks_help(argv[1]))
            return command->run(argc, argv);
        puts("Usage:");
        print_usage(stdout, command);
        return EXIT_SUCCESS;
    }
    return complain(EXIT_USAGE, "unknown command \"%s\"; `heddle --help` lists them", argv[0]);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
