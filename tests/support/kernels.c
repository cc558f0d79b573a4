/* The CPU and CUDA functions of the basic kernels. */
#include "tests/support/kernels.h"

#include "tests/support/rig.h"

static struct named_operation {
    enum operation operation;
    const char *name;
} operations[] = {{NOTHING, "nothing"}, {FILL, "fill"}, {ADD, "add"}, {COPY, "copy"}, {COMBINE, "combine"}};

static int *gate;

void gate_set(bool open)
{
    static int host_gate;
    if (!gate)
        gate = rig->is_real ? twins_gate() : &host_gate;
    __atomic_store_n(gate, open, __ATOMIC_SEQ_CST);
}

struct verdict verdict_in_scratch(const heddle_job *job, int code)
{
    return (struct verdict){heddle_scratch(job), code};
}

int verdict_report(heddle_job *job, struct verdict verdict, int error)
{
    if (error)
        return error;
    return verdict.place ? heddle_cuda_fail_if(job, verdict.place) : verdict.code;
}

static struct effects begin(const heddle_job *job, struct basic *basic)
{
    static atomic_int turns;
    const struct effects *params = heddle_params(job);
    const struct effects effects = params ? *params : (struct effects){0};
    const struct named_operation *named = heddle_job_context(job);
    *basic = (struct basic){.operation = named->operation, .value = effects.value};
    if (basic->operation != NOTHING)
        basic->target = words_of(heddle_arg(job, 0));
    if (basic->operation == COPY || basic->operation == COMBINE)
        basic->source = words_of(heddle_arg(job, 1));
    if (effects.probe) {
        effects.probe->turn = ++turns;
        effects.probe->gpu = heddle_job_gpu(job);
        effects.probe->stream = heddle_cuda_stream(job);
        effects.probe->calls++;
    }
    return effects;
}

static int basic_on_cpu(heddle_job *job)
{
    struct basic basic;
    const struct effects effects = begin(job, &basic);
    while (effects.gated && !__atomic_load_n(gate, __ATOMIC_SEQ_CST))
        sleep_microseconds(200);
    basic_apply(&basic, ONLY_LANE);
    return effects.code;
}

static int basic_on_card(heddle_job *job)
{
    struct basic basic;
    const struct effects effects = begin(job, &basic);
    const struct verdict verdict = verdict_in_scratch(job, effects.code);
    int error = twin_basic(heddle_cuda_stream(job), &basic, effects.gated ? gate : NULL, verdict);
    return verdict_report(job, verdict, error);
}

heddle_kernel_desc basic_kernel(enum operation operation)
{
    struct named_operation *named = &operations[operation];
    return (heddle_kernel_desc){
        .name = named->name, .cpu = basic_on_cpu, .cuda = basic_on_card, .context = named, .is_capturable = true};
}

static int verify(heddle_job *job)
{
    const int *code = heddle_arg(job, 0)->ptr;
    return heddle_cuda_stream(job) ? heddle_cuda_fail_if(job, code) : *code;
}

heddle_kernel_desc verifying_kernel(void)
{
    return (heddle_kernel_desc){.name = "verify", .cpu = verify, .cuda = verify, .is_capturable = true};
}
