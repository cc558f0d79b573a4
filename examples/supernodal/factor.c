/* Makes a task of each step of a sparse supernodal Cholesky factorisation. */
#include "examples/supernodal/factor.h"

#include "examples/common/example.h"
#include "examples/supernodal/calls.h"

#include <stdlib.h>

struct params {
    enum step_kind kind;
    struct scatter scatter;
};

static enum step_kind kind_of(const heddle_job *job)
{
    return ((const struct params *)heddle_params(job))->kind;
}

static struct operands operands_in(const heddle_job *job)
{
    const struct params *params = heddle_params(job);
    return operands_of(heddle_arg(job, 0), heddle_arg(job, 1), heddle_arg(job, 2), params->scatter);
}

static int run_on_cpu(heddle_job *job)
{
    for (size_t i = 0; i < heddle_batch_size(job); i++) {
        struct operands operands = operands_in(heddle_batch_job(job, i));
        step_on_cpu(kind_of(job), &operands);
    }
    return 0;
}

#ifdef HAVE_CUDA
static int run_on_gpu(heddle_job *job)
{
    struct operands operands[heddle_batch_size(job)];
    for (size_t i = 0; i < heddle_batch_size(job); i++)
        operands[i] = operands_in(heddle_batch_job(job, i));
    return steps_on_gpu(kind_of(job), operands, heddle_batch_size(job), heddle_cuda_stream(job));
}
#endif

struct supernodal_kernels supernodal_kernels_create(heddle_runtime *runtime)
{
    static const char *const names[] = {"sparse potrf", "sparse trsm", "sparse update"};
    struct supernodal_kernels kernels;
    for (int kind = 0; kind < STEP_KINDS; kind++) {
        heddle_kernel_desc desc = {.name = names[kind],
                                   .cpu = run_on_cpu,
                                   .cuda = IF_CUDA(run_on_gpu),
                                   .cpu_batch = run_on_cpu,
                                   .cuda_batch = IF_CUDA(run_on_gpu),
                                   .mixes_shapes = true};
        kernels.of[kind] = create_described_kernel(runtime, &desc);
    }
    return kernels;
}

/* No two need have the same shape, so the models learn from `work`. An empty block has some too, since 0 means none. */
static void submit(const struct step *step, void *kernels)
{
    const heddle_view *a = &step->a->view, *b = &step->b->view;
    struct params params = {step->kind, step->scatter};
    SUBMIT(.kernel = ((const struct supernodal_kernels *)kernels)->of[step->kind],
           HEDDLE_ARGS({step->a->data, HEDDLE_READ}, {step->b->data, HEDDLE_READ}, {step->c->data, HEDDLE_READ_WRITE}),
           HEDDLE_PARAMS(params), .work = (double)(a->rows * b->rows * a->columns + 1));
}

static heddle_data *register_panel(heddle_runtime *runtime, struct panel *panel)
{
    heddle_data *whole;
    heddle_view view = panel->blocks[0].view;
    view.rows = panel->height;
    check(heddle_data_register(runtime, &view, &whole));
    for (struct block *block = panel->blocks; block < panel->blocks + panel->count; block++)
        check(heddle_data_part(whole, block->top, 0, block->view.rows, panel->width, &block->data));
    return whole;
}

void supernodal_factor(heddle_runtime *runtime, const struct supernodal_kernels *kernels, struct structure *structure)
{
    size_t count = structure->ordering.count;
    heddle_data **panels = allocate(count, sizeof(heddle_data *));
    for (size_t k = 0; k < count; k++)
        panels[k] = register_panel(runtime, &structure->panels[k]);
    structure_steps(structure, submit, (void *)kernels);
    for (size_t k = 0; k < count; k++)
        check(heddle_data_unregister_async(panels[k], NULL, NULL));
    check(heddle_wait_all(runtime));
    free(panels);
}
