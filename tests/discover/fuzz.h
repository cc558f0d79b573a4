/* Feeds bytes to the reader of records, and aborts if it breaks its contract. */
#ifndef TESTS_DISCOVER_FUZZ_H
#define TESTS_DISCOVER_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Up to four records, with a byte of 0xFF between them. Returns the number of hosts that they gave. */
size_t fuzz_records(const uint8_t *data, size_t size);

/* libFuzzer's entry. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
