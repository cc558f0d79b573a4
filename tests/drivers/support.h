/* What the drivers' tests share. */
#ifndef TESTS_DRIVERS_SUPPORT_H
#define TESTS_DRIVERS_SUPPORT_H

#include <heddle/heddle.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* JSON without backslashes before its quotes. */
#define JSON(...) #__VA_ARGS__

/* Starts with none of Heddle's variables set. */
#define CLEAN_TEST(name) cmocka_unit_test_setup(name, unset_variables)
int unset_variables(void **state);

void assert_has(const char *whole, const char *part);

/* The path of a file that holds the text until the next call. Child processes can open it too. */
const char *file_with(const char *text);

#endif
