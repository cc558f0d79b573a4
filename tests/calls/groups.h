/* The groups of tests, each of which returns how many failed; and what they share. */
#ifndef TESTS_CALLS_GROUPS_H
#define TESTS_CALLS_GROUPS_H

#include "tests/support/fixture.h"

#include <heddle/call.h>

#define CALL(prototype, name, ...)                                                                                     \
    (&(heddle_call_desc){.signature = (prototype), .function = HEDDLE_PLAIN(name), __VA_ARGS__})

int test_calls(void);
int test_signatures(void);
int test_plain(void);
int test_overflow(void);
int test_card(void);

heddle_kernel *plain_kernel(heddle_plain_desc desc);

#endif
