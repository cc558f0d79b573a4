/* Kernels, and which workers their functions and needs allow. */
#include "base/sized.h"
#include "core/gpu/gpu.h"
#include "core/models/models.h"
#include "core/trace/trace.h"

#include <heddle/cuda.h>
#include <heddle/lease.h>
#include <stdlib.h>

void kernels_init(heddle_runtime *runtime)
{
    static const char *const names[OPERATIONS] = {
        [OP_TASK] = "recorded graph", [OP_ACQUIRE] = "acquire",   [OP_UNREGISTER] = "unregister",
        [OP_DISCARD] = "discard",     [OP_PREFETCH] = "prefetch", [OP_SEND_TO_HOST] = "copy to the host",
        [OP_EVICT] = "eviction hint", [OP_HAND_IN] = "hand in",   [OP_HAND_OUT] = "hand out"};
    for (int i = 0; i < OPERATIONS; i++)
        runtime->operations[i] = (heddle_kernel){.desc.name = names[i], .runtime = runtime, .operation = i};
}

void kernels_destroy(heddle_runtime *runtime)
{
    while (runtime->kernels) {
        heddle_kernel *kernel = runtime->kernels;
        runtime->kernels = kernel->next;
        free(kernel->plain);
        free(kernel);
    }
}

static device_set fitting_devices(const heddle_runtime *runtime, const heddle_kernel_desc *desc)
{
    device_set fits = desc->cpu && runtime->cpu_count > 0 ? HOST_BIT : 0;
    for (const struct gpu *gpu = runtime->gpus; gpu && gpu < runtime->gpus + runtime->gpu_count; gpu++)
        if ((gpu->driver->is_virtual ? desc->cpu : desc->cuda) &&
            heddle_card_fits(&(heddle_card){.sm = gpu->card.sm, .memory = gpu->card.memory}, &desc->needs))
            fits |= device_bit(gpu->index);
    return fits & devices_of_kind(desc->needs.device);
}

static heddle_status check_desc(const heddle_kernel_desc *desc)
{
    if (!desc->name || !*desc->name)
        return fail(HEDDLE_INVALID, "a kernel needs a name, for its model and for messages");
    if (!desc->cpu && !desc->cuda)
        return fail(HEDDLE_INVALID, "kernel \"%s\" has no function; set `cpu`, `cuda` or both", desc->name);
    if ((unsigned)desc->needs.device > HEDDLE_GPU || desc->needs.sm < 0)
        return fail(HEDDLE_INVALID,
                    "kernel \"%s\" needs device %d and SM %d; give a heddle_device, and ten times the "
                    "version",
                    desc->name, (int)desc->needs.device, desc->needs.sm);
    if ((desc->cuda_batch && !desc->cuda) || (desc->cpu_batch && !desc->cpu))
        return fail(HEDDLE_INVALID, "kernel \"%s\" has a batch function, but none for a task that is alone",
                    desc->name);
    if (desc->cuda_state && !desc->cuda_state->create)
        return fail(HEDDLE_INVALID, "kernel \"%s\" has a cuda_state with no `create` function", desc->name);
    return HEDDLE_OK;
}

heddle_status heddle_kernel_create_sized(heddle_runtime *runtime, const heddle_kernel_desc *desc, size_t size,
                                         heddle_kernel **kernel)
{
    heddle_kernel_desc ours;
    heddle_status status = runtime_check(runtime);
    if (status || (status = sized_read(&ours, sizeof ours, desc, size, "heddle_kernel_desc")) ||
        (status = check_desc(&ours)))
        return status;
    if (!kernel)
        return fail(HEDDLE_INVALID, "there is nowhere to put the kernel: the pointer is NULL");

    size_t name_size = strlen(ours.name) + 1;
    struct kernel_model *model = models_kernel(runtime->models, ours.name, ours.version);
    heddle_kernel *made = model ? malloc(sizeof *made + name_size) : NULL;
    if (!made)
        return fail_no_memory("a kernel");
    ours.name = memcpy(made + 1, ours.name, name_size);
    *made = (heddle_kernel){.desc = ours, .runtime = runtime, .fits = fitting_devices(runtime, &ours), .model = model};
    lock_take(&runtime->order);
    made->next = runtime->kernels;
    runtime->kernels = made;
    if (runtime->trace)
        trace_kernel(made);
    lock_give(&runtime->order);
    *kernel = made;
    return HEDDLE_OK;
}
