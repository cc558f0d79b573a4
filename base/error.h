/* The calling thread's last error message. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <heddle/heddle.h>

enum { ERROR_SIZE = 1024 };

/* Sets what heddle_error() returns, which may itself be one of the arguments. It needs only the public API,
 * and so do fail() and fail_no_memory(), so the libraries beside libheddle use them too. */
#define error_set(...) ((void)heddle_fail(0, __VA_ARGS__))

/* After error_set(), which clears it: what heddle_error_code() returns. */
void error_set_code(int code);

/* Whether the message is heddle_fail()'s for a `code` that is not 0. True only once. */
bool error_take_explanation(int code);

/* For work between a failure and its return, which may fail in turn. */
struct saved_error {
    char message[ERROR_SIZE];
    int code;
};

void error_save(struct saved_error *saved);
void error_restore(const struct saved_error *saved);

/* Sets the message and yields `status`. A macro, so that analysers see which status comes back. */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))

#define fail_no_memory(what) fail(HEDDLE_NO_MEMORY, "the host has no memory left for %s; free some and try again", what)

#endif
