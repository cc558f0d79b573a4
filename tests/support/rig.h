/* The sets of workers that the tests run on, and what every test program needs around them. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include <heddle/heddle.h>

#define LENGTH(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define VIRTUAL_GPU_MEMORY (64 * MIB)

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

struct rig {
    const char *name;
    int cpus, gpus;
    bool is_real; /* Its GPUs are parts of one real card. */
};

extern const struct rig *rig;

/* Sets `rig`, before any thread exists. Exits if the name is unknown or NULL, or if the rig's card is missing. */
void rig_choose(const char *name);

/* Argument number `index`, or `fallback` if there are too few. Exits with the usage if it is not a number. */
uint64_t number_argument(int argc, char **argv, const char *usage, int index, uint64_t fallback);

const char *temporary_directory(void);

/* Fills the gaps in `wishes` with the rig's workers. */
heddle_config rig_config(heddle_config wishes);

/* Writes the rig's machine file and returns its path, or NULL if it has no virtual GPUs. `faults` are the members of
 * the first GPU's "faults" object. */
const char *rig_machine(uint64_t seed, const char *faults);

/* Unless it is called again within `seconds`, prints the label and the watched runtime's dump, and exits. */
void watchdog_arm(const char *label, unsigned seconds);
void watchdog_watch(heddle_runtime *runtime);

/* Zeroed memory for free(), by a call that the allocation test does not make fail. */
void *must_allocate(size_t count, size_t size);

/* The program's own memory on the rig's GPUs, aligned to 256. A copy goes either way. */
void *device_allocate(size_t bytes);
void device_free(void *memory);
void device_copy(void *to, const void *from, size_t bytes);

void sleep_microseconds(long microseconds);

#endif
