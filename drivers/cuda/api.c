/* Loads NVIDIA's driver, and says why when it cannot. */
#include "drivers/cuda/api.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    int version;
    size_t offset;
} functions[] = {
#define ENTRY(member, name, version) {#name, version, offsetof(struct cuda_api, member)},
    CUDA_FUNCTIONS(ENTRY)
#undef ENTRY
};

struct cuda_error_text cuda_error_text(const struct cuda_api *api, CUresult result)
{
    struct cuda_error_text error;
    const char *name = NULL, *meaning = NULL;
    api->error_name(result, &name);
    api->error_string(result, &meaning);
    if (name != NULL && meaning != NULL)
        snprintf(error.text, sizeof error.text, "%.80s (%.44s)", meaning, name);
    else
        snprintf(error.text, sizeof error.text, "CUDA error %d", (int)result);
    return error;
}

static bool find_functions(void *library, struct cuda_api *api, char absence[256])
{
    /* ISO C has no cast from an object pointer to a function pointer. */
    PFN_cuGetProcAddress_v12000 find = NULL;
    void *address = dlsym(library, "cuGetProcAddress_v2");
    memcpy(&find, &address, sizeof address);

    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        address = NULL;
        if (find != NULL && find(functions[i].name, &address, functions[i].version, CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                                 NULL) == CUDA_ERROR_STUB_LIBRARY) {
            snprintf(absence, 256, "libcuda.so.1 is the toolkit's stub; take its stubs folder out of LD_LIBRARY_PATH");
            return false;
        }
        if (address == NULL && functions[i].version <= OLDEST_CUDA) {
            snprintf(absence, 256, "the NVIDIA driver is too old; install one for CUDA 12 or later");
            return false;
        }
        memcpy((char *)api + functions[i].offset, &address, sizeof address);
    }
    return true;
}

static const char *remedy(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_SYSTEM_NOT_READY:
        return "start nvidia-fabricmanager";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return "make libcuda match the kernel module, which after an upgrade takes a reboot";
    case CUDA_ERROR_NOT_INITIALIZED:
        return "a forked child cannot use CUDA if its parent has, so exec first";
    default:
        return "check it with nvidia-smi";
    }
}

bool cuda_api_load(struct cuda_api *api, char absence[256])
{
    absence[0] = '\0';
    void *library = dlopen("libcuda.so.1", RTLD_NOW); /* Never closed: its threads outlive any runtime. */
    if (library == NULL) {
        if (access("/dev/nvidiactl", F_OK) == 0)
            snprintf(absence, 256,
                     "the NVIDIA driver's library did not load: %.140s; install it, or add it to LD_LIBRARY_PATH",
                     dlerror());
        return false;
    }
    if (!find_functions(library, api, absence))
        return false;
    CUresult result = api->init(0);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NO_DEVICE)
        snprintf(absence, 256, "the NVIDIA driver did not start: %s; %s", cuda_error_text(api, result).text,
                 remedy(result));
    return result == CUDA_SUCCESS;
}
