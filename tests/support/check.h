/* cmocka, and assertions in Heddle's terms. They jump out of the test, so only its own thread may use them. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include "tests/support/rig.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define EXPECT(status, call) check_status(status, call, #call, __FILE__, __LINE__)
#define OK(call) EXPECT(HEDDLE_OK, call)

/* The calling thread's last error holds `text`. */
#define EXPECT_MESSAGE(text) check_text(heddle_error(), text, __FILE__, __LINE__)
#define EXPECT_TEXT(whole, text) check_text(whole, text, __FILE__, __LINE__)

/* Polls for something that must come about. The bound of ten seconds or more only turns a hang into a failure. */
#define EVENTUALLY(condition)                                                                                          \
    for (int polls = 0; !(condition); polls++)                                                                         \
    check_patience(polls, #condition, __FILE__, __LINE__)

void check_status(heddle_status expected, heddle_status got, const char *call, const char *file, int line);
void check_text(const char *whole, const char *text, const char *file, int line);
void check_patience(int polls, const char *condition, const char *file, int line);

/* Starts a runtime for the watchdog to watch, and checks that none of the rig's GPUs was left out. */
heddle_runtime *start_on_rig(const heddle_config *config);
heddle_status stop_watched(heddle_runtime *runtime);

heddle_worker_info describe(const heddle_worker *worker);
heddle_link_info describe_link(heddle_runtime *runtime, int from, int to);

#endif
