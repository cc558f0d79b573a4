/* The UUIDs of NVIDIA's cards as text. */
#ifndef DRIVERS_UUID_H
#define DRIVERS_UUID_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct uuid_text {
    char text[48];
};

/* As nvidia-smi spells a card's. */
static inline struct uuid_text uuid_format(const char bytes[16])
{
    struct uuid_text uuid;
    char *end = stpcpy(uuid.text, "GPU");
    for (int i = 0; i < 16; i++)
        end += sprintf(end, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (unsigned char)bytes[i]);
    return uuid;
}

/* Only NVML says "MIG-" of an instance. */
static inline bool is_same_uuid(const char *a, const char *b)
{
    return strcmp(a + 3, b + 3) == 0;
}

#endif
