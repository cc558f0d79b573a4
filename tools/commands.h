/* The subcommands of `heddle`, and what they share. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

/* A name, its spelling, its arguments, and what it does. NAME_command() in NAME.c gets the arguments from the name on,
 * and returns the exit status. */
#define COMMANDS(X)                                                                                                    \
    X(info, "info", "[--json]", "Show the workers, memories and links that a program would get")                       \
    X(calibrate, "calibrate", "[--json] [--runs N] [-- PROGRAM ARGUMENT...]",                                          \
      "Measure the links, or rerun a program until the estimates of its tasks are stable")                             \
    X(model, "model", "list|show|plot|reset [[--] KERNEL | --links | --all] [--tag TAG] [--virtual] [--json]",         \
      "Look at the stored performance models, draw them as SVG, or delete them")                                       \
    X(simulate, "simulate", "FILE [--machine FILE] [--sched NAME,./PLUGIN.so,...] [--first-run] [--json]",             \
      "Replay a trace or a graph in virtual time, under each policy")                                                  \
    X(report, "report", "TRACE.json [--json | --html | --dot]",                                                        \
      "Show how a traced run used its devices, and what held it back")                                                 \
    X(check_policy, "check-policy", "NAME|FILE.so [--limit SECONDS]",                                                  \
      "Try a scheduling policy on virtual machines, and name what it gets wrong")

#define DECLARE(name, spelling, arguments, summary) int name##_command(int argc, char **argv);
COMMANDS(DECLARE)
#undef DECLARE

enum { EXIT_USAGE = 2 };

/* Prints "heddle: " and the message as a line of standard error, and returns `status`. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Unsets the settings in the environment, for a command whose result must depend on its arguments alone. */
void forget_settings(void);

#endif
