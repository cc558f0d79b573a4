/* Asks NVML which cards there are, and who is using them. */
#include "lease/nvml.h"

#include "core/base/error.h"
#include "lease/nominal.h"
#include "lease/nvml_abi.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { IDLE_MEMORY = 128 << 20 }; /* More than an idle card shows, and less than a CUDA context takes. */

struct nvml {
    pid_t pid; /* A forked child must not shut down its parent's session. */
#define MEMBER(member, symbol, ...) int (*(member))(__VA_ARGS__);
    NVML_FUNCTIONS(MEMBER)
};

/* ISO C has no cast from an object pointer to a function pointer. */
static bool find(void *library, const char *symbol, void *function)
{
    void *address = dlsym(library, symbol);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool load(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW); /* Never closed: it may have threads. */
#define FIND(member, symbol, ...) find(library, #symbol, &nvml->member) &&
    return library && NVML_FUNCTIONS(FIND) nvml->init() == NVML_OK;
}

static bool has_peer(const struct nvml *nvml, struct nvml_device *device, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct nvml_device *other = NULL;
        int refusal = 0;
        if (nvml->device(i, &other) == NVML_OK && other != device &&
            nvml->peer_status(device, other, NVML_PEER_READ, &refusal) == NVML_OK && !refusal)
            return true;
    }
    return false;
}

/* What a card and its MIG instances have in common. */
static struct card describe_board(const struct nvml *nvml, struct nvml_device *device, bool is_linked)
{
    struct card card = {.model = "NVIDIA GPU"};
    struct nvml_pci pci;
    if (nvml->pci(device, &pci) == NVML_OK)
        snprintf(card.pci_bus_id, sizeof card.pci_bus_id, "%04x:%02x:%02x.0", pci.domain, pci.bus & 255,
                 pci.device & 255);
    int major = 0, minor = 0;
    unsigned cores = 0, megahertz = 0;
    nvml->capability(device, &major, &minor);
    nvml->cores(device, &cores);
    nvml->megahertz(device, NVML_CLOCK_SM, &megahertz);
    card.sm = 10 * major + minor;
    int width = card.sm == 60 || (card.sm >= 70 && card.sm <= 80) ? 64 : 128;
    card_set_nominal(&card, (int)cores / width, megahertz * 1e-3, is_linked);
    return card;
}

/* The memory is what CUDA reports: without the driver's own. */
static bool describe(const struct nvml *nvml, struct nvml_device *device, const struct card *board,
                     struct nvml_card *found)
{
    struct nvml_memory memory = {.version = NVML_MEMORY_VERSION};
    *found = (struct nvml_card){*board, device};
    nvml->name(device, found->card.model, sizeof found->card.model);
    if (nvml->uuid(device, found->card.uuid, sizeof found->card.uuid) != NVML_OK ||
        nvml->memory(device, &memory) != NVML_OK)
        return false;
    found->card.memory = memory.total - memory.reserved;
    return true;
}

static int list_cards(const struct nvml *nvml, struct nvml_card cards[HEDDLE_MAX_GPUS])
{
    unsigned boards = 0;
    int count = 0;
    nvml->count(&boards);
    for (unsigned i = 0; i < boards && count < HEDDLE_MAX_GPUS; i++) {
        struct nvml_device *device = NULL, *instance = NULL;
        unsigned is_cut = 0, will_be_cut = 0, instances = 0;
        if (nvml->device(i, &device) != NVML_OK)
            continue; /* It is lost, or a cgroup keeps it from this process and so from CUDA too. */
        if (nvml->mig_mode(device, &is_cut, &will_be_cut) == NVML_OK && is_cut)
            nvml->mig_count(device, &instances);
        struct card board = describe_board(nvml, device, !is_cut && has_peer(nvml, device, boards));
        if (!is_cut)
            count += describe(nvml, device, &board, &cards[count]);
        for (unsigned j = 0; j < instances && count < HEDDLE_MAX_GPUS; j++)
            if (nvml->mig_device(device, j, &instance) == NVML_OK)
                count += describe(nvml, instance, &board, &cards[count]);
    }
    return count;
}

heddle_status nvml_open(struct nvml **nvml, struct nvml_card cards[HEDDLE_MAX_GPUS], int *count)
{
    struct nvml loaded = {.pid = getpid()};
    *nvml = NULL;
    *count = 0;
    if (!load(&loaded))
        return HEDDLE_OK;
    if (!(*nvml = malloc(sizeof loaded))) {
        loaded.shutdown();
        return fail_no_memory("the cards");
    }
    **nvml = loaded;
    *count = list_cards(*nvml, cards);
    return HEDDLE_OK;
}

void nvml_close(struct nvml *nvml)
{
    if (nvml && nvml->pid == getpid())
        nvml->shutdown();
    free(nvml);
}

/* In a container NVML gives the host's process IDs, so only CUDA can say that a process is this one. It is asked only
 * if it is loaded already, and just refuses if it has not been started. */
static bool has_own_context(const char *pci_bus_id)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        return false;
    int (*card_at)(int *, const char *) = NULL, (*state)(int, unsigned *, int *) = NULL;
    int card = 0, is_active = 0;
    unsigned flags = 0;
    if (find(library, "cuDeviceGetByPCIBusId", &card_at) && find(library, "cuDevicePrimaryCtxGetState", &state) &&
        card_at(&card, pci_bus_id) == 0)
        state(card, &flags, &is_active);
    dlclose(library);
    return is_active;
}

struct nvml_use nvml_use(const struct nvml *nvml, struct nvml_device *device, const char *pci_bus_id)
{
    int mode = 0;
    nvml->compute_mode(device, &mode);
    struct nvml_memory memory = {.version = NVML_MEMORY_VERSION};
    int result = nvml->memory(device, &memory);
    struct nvml_use use = {.is_prohibited = mode == NVML_MODE_PROHIBITED || result == NVML_GPU_LOST,
                           .is_exclusive = mode == NVML_MODE_EXCLUSIVE};
    if (result == NVML_OK && memory.total > memory.reserved + memory.free + IDLE_MEMORY)
        use.memory = memory.total - memory.reserved - memory.free;

    struct nvml_process processes[16] = {0};
    unsigned count = 8; /* Some drivers write longer records. */
    result = nvml->computing(device, &count, processes);
    count = result == NVML_OK || result == NVML_TOO_SMALL ? count : 0;
    if (count <= 1 && ((pid_t)processes->pid == nvml->pid || has_own_context(pci_bus_id))) {
        use.memory = 0;
    } else if (count > 0) {
        use.has_others = true;
    } else if (use.memory) { /* Some containers hide other processes altogether, and only their memory shows. */
        use.has_others = nvml->drawing(device, &count, processes) != NVML_TOO_SMALL;
    }
    return use;
}
