/* What the process has taken from the system, to show that it does not grow. */
#ifndef TESTS_SOAK_HOLDINGS_H
#define TESTS_SOAK_HOLDINGS_H

#include <stddef.h>

struct holdings {
    size_t resident, heap; /* Bytes. */
    size_t descriptors, threads;
};

/* Gives free memory back to the system first. */
struct holdings holdings_now(void);

void holdings_print(const char *when, struct holdings holdings);

/* Fails the test if the process now holds more than `before`. */
void holdings_check(struct holdings before);

#endif
