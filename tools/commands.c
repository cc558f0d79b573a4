/* What the subcommands share. */
#include "tools/commands.h"

#include <heddle/heddle.h>
#include <stdarg.h>
#include <stdlib.h>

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
