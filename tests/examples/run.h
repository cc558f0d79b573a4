/* Runs the example programs as a user would, in a scratch directory. */
#ifndef TESTS_EXAMPLES_RUN_H
#define TESTS_EXAMPLES_RUN_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/** For a cmocka group. The directory holds `two.json` and `tiny.json`: two virtual GPUs of 16 MiB, or of 64 KiB. */
int enter_scratch_directory(void **state);
int leave_scratch_directory(void **state);

void write_file(const char *name, const char *text);

/** Runs `SETTINGS COMMAND`, words with spaces between, where the settings are NAME=VALUE and the command starts with
 *  an example's name. Asserts that it ends with @p status. The calls below look at what it printed. */
void run(int status, const char *settings, const char *command);

bool printed(const char *text);
void assert_printed(const char *text);

/** The number after the last @p label. */
double figure(const char *label);
void assert_figure(const char *label, double expected, double tolerance);

#endif
