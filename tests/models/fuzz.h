/* Feeds bytes to the readers of Heddle's files, and aborts if one breaks its contract. */
#ifndef TESTS_MODELS_FUZZ_H
#define TESTS_MODELS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each says whether the reader accepted the file. */
bool fuzz_model_file(const char *text, size_t length);
bool fuzz_machine_file(const char *text, size_t length);

/* libFuzzer's entry, which tries both. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
