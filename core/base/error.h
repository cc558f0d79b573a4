/* The calling thread's last error message. */
#ifndef CORE_BASE_ERROR_H
#define CORE_BASE_ERROR_H

#include <heddle/heddle.h>

enum { ERROR_SIZE = 1024 };

/* Sets what heddle_error() returns, which may itself be one of the arguments. */
void error_set(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Sets the message and yields `status`. A macro, so that analysers see which status comes back. */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))

#define fail_no_memory(what) fail(HEDDLE_NO_MEMORY, "the host has no memory left for %s; free some and try again", what)

#endif
