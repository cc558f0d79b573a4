/* The subcommands of `heddle`, and what they share. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

/* Each tools/NAME/command.c defines one as NAME_command. */
struct command {
    const char *name;
    const char *arguments; /* A line for each form of the command. */
    const char *summary;
    int (*execute)(int argc, char **argv); /* Gets the arguments from the name on, and returns the exit status. */
};

enum { EXIT_USAGE = 2 };

/* Prints "heddle: " and the message as a line of standard error, and returns `status`. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Unsets the settings in the environment, for a command whose result must depend on its arguments alone. */
void forget_settings(void);

#endif
