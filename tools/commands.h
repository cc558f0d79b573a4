/* The subcommands of `heddle`, and what they share. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

/* A name, its arguments, and what it does. NAME_command() in NAME.c gets the arguments from the name on, and returns
 * the exit status. */
#define COMMANDS(X)                                                                                                    \
    X(info, "[--json]", "Show the workers, memories and links that a program would get")                               \
    X(calibrate, "[--json] [--runs N] [-- PROGRAM ARGUMENT...]",                                                       \
      "Measure the links, or rerun a program until the estimates of its tasks are stable")                             \
    X(model, "list|show|plot|reset [[--] KERNEL | --links | --all] [--tag TAG] [--virtual] [--json]",                  \
      "Look at the stored performance models, draw them as SVG, or delete them")

#define DECLARE(name, arguments, summary) int name##_command(int argc, char **argv);
COMMANDS(DECLARE)
#undef DECLARE

enum { EXIT_USAGE = 2 };

/* Prints "heddle: " and the message as a line of standard error, and returns `status`. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
