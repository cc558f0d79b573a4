/* Stands in for CUDA, with the one card GPU-NN000000-..., where NN is MOCK_CUDA_CARD. It aborts if it is started while
 * that is not set, and at any call that leases have no business making, such as for a context. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, void *result);
int cuDeviceGet(int *card, int index);
int cuDeviceGetUuid_v2(unsigned char *uuid, int card);
int cuDevicePrimaryCtxGetState(int card, unsigned *flags, int *is_active);
#pragma GCC visibility pop

static int init(void)
{
    if (!getenv("MOCK_CUDA_CARD"))
        abort();
    return 0;
}

static int count_cards(int *count)
{
    *count = 1;
    return 0;
}

static int get_uuid(unsigned char *uuid)
{
    const char *card = getenv("MOCK_CUDA_CARD");
    *uuid = (unsigned char)strtol(card ? card : "", NULL, 16);
    return 0;
}

static int succeed(void)
{
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, void *result)
{
    (void)version, (void)flags, (void)result;
    void (*function)(void) = abort;
    if (strcmp(name, "cuInit") == 0)
        function = (void (*)(void))init;
    else if (strcmp(name, "cuDeviceGetCount") == 0)
        function = (void (*)(void))count_cards;
    else if (strcmp(name, "cuDeviceGetUuid") == 0)
        function = (void (*)(void))get_uuid;
    else if (strstr(name, "cuDevice") && !strstr(name, "Ctx"))
        function = (void (*)(void))succeed;
    memcpy(address, &function, sizeof function);
    return 0;
}

int cuDeviceGet(int *card, int index)
{
    *card = index;
    return index > 0;
}

/* The caller has a context on the card whose UUID starts with the byte MOCK_CUDA_CONTEXT. */
int cuDeviceGetUuid_v2(unsigned char *uuid, int card)
{
    const char *own = getenv("MOCK_CUDA_CONTEXT");
    memset(uuid, 0, 16);
    uuid[card] = (unsigned char)strtol(own ? own : "", NULL, 16);
    return 0;
}

int cuDevicePrimaryCtxGetState(int card, unsigned *flags, int *is_active)
{
    *flags = 0;
    *is_active = card == 0;
    return 0;
}
