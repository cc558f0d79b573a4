/* The `heddle` command: finds the subcommand, and gives help. */
#include "command_names.h"
#include "tools/commands.h"

#include <errno.h>
#include <heddle/heddle.h>
#include <stdlib.h>
#include <string.h>

/* The build defines COMMANDS from the folders. */
#define DECLARE(name) extern const struct command name##_command;
#define ENTRY(name) &name##_command,
COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(ENTRY) NULL};

static void print_usage(FILE *stream, const struct command *command)
{
    for (const char *form = command->arguments; *form; form += *form == '\n') {
        int length = (int)strcspn(form, "\n");
        fprintf(stream, "  heddle %s %.*s\n", command->name, length, form);
        form += length;
    }
    fprintf(stream, "      %s\n", command->summary);
}

static void print_help(FILE *stream)
{
    fputs("Heddle runs task graphs on a node's CPUs and GPUs.\n\nUsage:\n", stream);
    for (size_t i = 0; commands[i]; i++)
        print_usage(stream, commands[i]);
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
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        if (strcmp(argv[0], command->name) != 0)
            continue;
        if (argc == 1 || !asks_help(argv[1]))
            return command->execute(argc, argv);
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
