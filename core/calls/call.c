/* Calls: each is a task of the kernel for its signature, and writes its worker's token to keep its place in line. */
#include "base/sized.h"
#include "core/calls/plain.h"
#include "core/graph/order.h"
#include "core/graph/wait.h"
#include "core/replay/replay.h"
#include "core/workers/worker.h"

#include <stdlib.h>

/* The task's parameters, of which only the slots in use are copied. */
struct call {
    heddle_plain function, clear_error;
    void *result;
    heddle_worker **ran_on;
    union slot_value slots[HEDDLE_MAX_VALUES];
};

static int run_call(heddle_job *job)
{
    const struct signature *signature = &((const struct plain *)heddle_job_context(job))->signature;
    const struct call *call = heddle_params(job);
    if (call->ran_on)
        *call->ran_on = heddle_job_worker(job);
    union slot_value result = signature_call(signature, call->function, call->slots, NULL);
    if (call->result)
        memcpy(call->result, &result, signature->result.size);
    int code = signature->result.kind == TYPE_CODE ? (int)result.u32 : 0;
    if (code && call->clear_error)
        ((int (*)(void))call->clear_error)();
    return code;
}

/* Under the order lock. */
static heddle_kernel *find_kernel(const heddle_runtime *runtime, const char *signature, const heddle_needs *needs)
{
    for (heddle_kernel *kernel = runtime->kernels; kernel && signature; kernel = kernel->next)
        if (kernel->desc.cpu == run_call && kernel->plain && strcmp(kernel->plain->text, signature) == 0 &&
            kernel->desc.needs.device == needs->device && kernel->desc.needs.sm == needs->sm &&
            kernel->desc.needs.memory == needs->memory)
            return kernel;
    return NULL;
}

/* Threads that race to make the same kernel each make one, which does no harm. */
static heddle_status provide_kernel(heddle_runtime *runtime, const heddle_call_desc *desc, heddle_kernel **kernel)
{
    const heddle_needs needs = desc->needs;
    lock_take(&runtime->order);
    heddle_status status = recording_forbids(runtime, "a call");
    *kernel = find_kernel(runtime, desc->signature, &needs);
    lock_give(&runtime->order);
    struct plain *plain;
    if (status || *kernel || (status = plain_create(desc->signature, &plain)))
        return status;

    const heddle_kernel_desc general = {
        .name = plain->signature.name, .cpu = run_call, .cuda = run_call, .needs = needs, .context = plain};
    if ((status = heddle_kernel_create(runtime, &general, kernel))) {
        free(plain);
        return status;
    }
    lock_take(&runtime->order);
    (*kernel)->plain = plain;
    (*kernel)->model = NULL; /* Its time depends on its values, and no policy asks for it. */
    lock_give(&runtime->order);
    return HEDDLE_OK;
}

static heddle_status provide_token(heddle_worker *worker, heddle_data **token)
{
    heddle_data *made;
    if ((*token = atomic_load(&worker->call_token)))
        return HEDDLE_OK;
    heddle_status status = heddle_data_temporary(worker->runtime, &(heddle_view){.element_size = 1}, &made);
    if (status)
        return status;
    if (!atomic_compare_exchange_strong(&worker->call_token, token, made))
        return heddle_data_unregister_async(made, NULL, NULL);
    *token = made;
    return HEDDLE_OK;
}

static heddle_status read_values(const heddle_call_desc *desc, const struct signature *signature, struct call *call)
{
    if (!desc->function)
        return fail(HEDDLE_INVALID, "the call of %s() has no function; set it with HEDDLE_PLAIN", signature->name);
    heddle_status status = signature_check_count(signature, desc->params, desc->params_size, signature->count);
    for (size_t i = 0; i < signature->count && !status; i++)
        status = signature_convert(signature, i, ((const heddle_value *)desc->params)[i], &call->slots[i]);
    return status;
}

static heddle_status submit_call(heddle_runtime *runtime, const heddle_call_desc *desc, heddle_task **handle)
{
    struct call call = {
        .function = desc->function, .clear_error = desc->clear_error, .result = desc->result, .ran_on = desc->ran_on};
    heddle_access token = {.mode = HEDDLE_WRITE}; /* An overwrite is not cancelled by the failure before it. */
    heddle_worker *worker = desc->worker;
    bool is_in_line = worker && worker->runtime == runtime; /* Submit refuses another runtime's. */
    heddle_task_desc task = {.args = &token,
                             .arg_count = is_in_line,
                             .params = &call,
                             .device = worker ? HEDDLE_ANY : HEDDLE_GPU,
                             .worker = worker,
                             .callback = desc->callback,
                             .callback_argument = desc->callback_argument,
                             .group = desc->group};
    heddle_status status = provide_kernel(runtime, desc, &task.kernel);
    if (status || (status = read_values(desc, &task.kernel->plain->signature, &call)) ||
        (is_in_line && (status = provide_token(worker, &token.data))))
        return status;
    task.params_size = offsetof(struct call, slots) + task.kernel->plain->signature.count * sizeof *call.slots;
    return submit_task(&task, sizeof token, TASK_CALL | TASK_IGNORED, handle);
}

static heddle_status read_desc(const heddle_runtime *runtime, const heddle_call_desc *desc, size_t size,
                               heddle_call_desc *ours)
{
    heddle_status status = runtime_check(runtime);
    return status ? status : sized_read(ours, sizeof *ours, desc, size, "heddle_call_desc");
}

heddle_status heddle_call_async_sized(heddle_runtime *runtime, const heddle_call_desc *desc, size_t size,
                                      heddle_task **task)
{
    heddle_call_desc ours;
    if (task)
        *task = NULL;
    heddle_status status = read_desc(runtime, desc, size, &ours);
    return status ? status : submit_call(runtime, &ours, task);
}

/* A group of its own keeps the call's failure from heddle_wait_all(). */
heddle_status heddle_call_sized(heddle_runtime *runtime, const heddle_call_desc *desc, size_t size)
{
    heddle_call_desc ours;
    heddle_status status = read_desc(runtime, desc, size, &ours);
    if (status || (status = wait_check_thread()))
        return status;
    if (ours.group)
        return fail(HEDDLE_INVALID, "a call that waits reports its own failure, so it has no group; use "
                                    "heddle_call_async()");
    if ((status = heddle_group_create(runtime, &ours.group)))
        return status;
    if (!(status = submit_call(runtime, &ours, NULL)))
        status = heddle_group_wait(ours.group);
    heddle_group_destroy(ours.group);
    return status;
}
