/* Conjugate gradient as a task graph: dot products are reductions, and the host reads only the residual. */
#include "examples/cg/solve.h"

#include "examples/common/example.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum vector { X, R, P, Q, VECTORS };

/* Some rows of the matrix and of each vector. */
struct block {
    heddle_data *starts, *nonzeros, *vectors[VECTORS];
};

struct solver {
    struct cg_kernels kernels;
    heddle_data *starts, *nonzeros, *vectors[VECTORS];
    heddle_data *rr, *old_rr, *pq; /* Scalars: r . r now and an iteration ago, and p . q. */
    struct block *blocks, *end;
};

static heddle_data *rows_of(heddle_data *vector, size_t first, size_t end)
{
    heddle_data *part;
    check(heddle_data_part(vector, first, 0, end - first, 1, &part));
    return part;
}

static heddle_data *scalar(heddle_runtime *runtime, const struct cg_kernels *kernels)
{
    heddle_data *data;
    check(heddle_data_temporary(runtime, &(heddle_view){.rows = 1, .element_size = sizeof(double)}, &data));
    check(heddle_data_set_reduction(data, kernels->zero, kernels->add));
    return data;
}

static struct solver create_solver(heddle_runtime *runtime, const struct sparse *a, double *const vectors[VECTORS],
                                   size_t block_rows)
{
    struct solver solver = {.kernels = cg_kernels_create(runtime),
                            .starts = register_vector(runtime, a->starts, a->order + 1, sizeof *a->starts),
                            .nonzeros =
                                register_vector(runtime, a->nonzeros, a->starts[a->order], sizeof *a->nonzeros)};
    for (int v = 0; v < VECTORS; v++)
        solver.vectors[v] = register_vector(runtime, vectors[v], a->order, sizeof(double));
    solver.rr = scalar(runtime, &solver.kernels);
    solver.old_rr = scalar(runtime, &solver.kernels);
    solver.pq = scalar(runtime, &solver.kernels);

    solver.blocks = solver.end = allocate(tiles_per_side(a->order, block_rows), sizeof(struct block));
    for (size_t first = 0; first < a->order; first += block_rows, solver.end++) {
        size_t end = first + block_rows < a->order ? first + block_rows : a->order;
        solver.end->starts = rows_of(solver.starts, first, end + 1);
        solver.end->nonzeros = rows_of(solver.nonzeros, a->starts[first], a->starts[end]);
        for (int v = 0; v < VECTORS; v++)
            solver.end->vectors[v] = rows_of(solver.vectors[v], first, end);
    }
    return solver;
}

static void destroy_solver(struct solver *solver)
{
    heddle_data *others[] = {solver->starts, solver->nonzeros, solver->rr, solver->old_rr, solver->pq};
    for (size_t i = 0; i < sizeof others / sizeof(heddle_data *); i++)
        check(heddle_data_unregister(others[i]));
    for (int v = 0; v < VECTORS; v++)
        check(heddle_data_unregister(solver->vectors[v]));
    free(solver->blocks);
}

static void submit_dot(const struct solver *solver, enum vector x, enum vector y, heddle_data *sum)
{
    SUBMIT(.kernel = solver->kernels.zero, HEDDLE_ARGS({sum, HEDDLE_WRITE}));
    for (const struct block *b = solver->blocks; b < solver->end; b++)
        SUBMIT(.kernel = solver->kernels.dot,
               HEDDLE_ARGS({b->vectors[x], HEDDLE_READ}, {b->vectors[y], HEDDLE_READ}, {sum, HEDDLE_REDUCE}));
}

static void submit_iteration(struct solver *solver)
{
    heddle_data *old_rr = solver->rr, *rr = solver->old_rr;
    solver->rr = rr;
    solver->old_rr = old_rr;

    /* p is written in blocks and read whole, with no call between the two. */
    for (const struct block *b = solver->blocks; b < solver->end; b++)
        SUBMIT(.kernel = solver->kernels.multiply,
               HEDDLE_ARGS({b->starts, HEDDLE_READ}, {b->nonzeros, HEDDLE_READ}, {solver->vectors[P], HEDDLE_READ},
                           {b->vectors[Q], HEDDLE_WRITE}));
    submit_dot(solver, P, Q, solver->pq);
    for (const struct block *b = solver->blocks; b < solver->end; b++)
        SUBMIT(.kernel = solver->kernels.step,
               HEDDLE_ARGS({old_rr, HEDDLE_READ}, {solver->pq, HEDDLE_READ}, {b->vectors[P], HEDDLE_READ},
                           {b->vectors[Q], HEDDLE_READ}, {b->vectors[X], HEDDLE_READ_WRITE},
                           {b->vectors[R], HEDDLE_READ_WRITE}));
    submit_dot(solver, R, R, rr);
    for (const struct block *b = solver->blocks; b < solver->end; b++)
        SUBMIT(.kernel = solver->kernels.turn,
               HEDDLE_ARGS({rr, HEDDLE_READ}, {old_rr, HEDDLE_READ}, {b->vectors[R], HEDDLE_READ},
                           {b->vectors[P], HEDDLE_READ_WRITE}));
}

static double read_residual(const struct solver *solver)
{
    heddle_view view;
    check(heddle_data_acquire(solver->rr, HEDDLE_READ));
    check(heddle_data_view(solver->rr, &view));
    double residual = sqrt(*(const double *)view.ptr);
    check(heddle_data_release(solver->rr));
    return residual;
}

size_t cg_solve(heddle_runtime *runtime, const struct sparse *a, const double *b, double *x, size_t block_rows,
                double tolerance, size_t max_iterations)
{
    size_t n = a->order, iterations = 0;
    double *work = allocate(3 * n, sizeof *work);
    double *vectors[VECTORS] = {[X] = x, [R] = work, [P] = work + n, [Q] = work + 2 * n};
    memset(x, 0, n * sizeof *x);
    memcpy(vectors[R], b, n * sizeof *b);
    memcpy(vectors[P], b, n * sizeof *b);
    struct solver solver = create_solver(runtime, a, vectors, block_rows);

    submit_dot(&solver, R, R, solver.rr);
    double start = read_residual(&solver), residual = start;
    for (; residual > tolerance * start && iterations < max_iterations; iterations++) {
        submit_iteration(&solver);
        residual = read_residual(&solver);
    }
    if (!isfinite(residual))
        fail("the matrix is not positive definite: p' A p was not positive in iteration %zu", iterations);
    if (residual > tolerance * start)
        fail("no convergence: the residual is %.1e after %zu iterations; raise --iterations", residual / start,
             iterations);

    destroy_solver(&solver);
    free(work);
    return iterations;
}
