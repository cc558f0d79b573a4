/* The sparse factorisation's steps as OpenMP tasks. */
#include "bench/supernodal/peers.h"
#include "examples/common/program.h"
#include "examples/supernodal/calls.h"

static void spawn(const struct step *step, void *unused)
{
    (void)unused;
    enum step_kind kind = step->kind;
    struct operands operands = operands_of(&step->a->view, &step->b->view, &step->c->view, step->scatter);
#pragma omp task firstprivate(kind, operands) depend(in : step->a[0], step->b[0]) depend(inout : step->c[0])
    step_on_cpu(kind, &operands);
}

double factor_with_openmp(const struct structure *structure, size_t cpus)
{
    double start = now();
#pragma omp parallel num_threads((int)cpus)
#pragma omp single
    structure_steps(structure, spawn, NULL);
    return now() - start;
}
