/* Times an entrant's first call and its later ones, and checks their answers by a product with one vector. */
#include "bench/linalg/harness.h"

#include "bench/figures.h"
#include "examples/common/program.h"

#include <cblas.h>

#define LATER_SECONDS 0.2 /* Later calls go on for this long, and the fastest counts. */

enum { BAND = 1024 };

static void fill_column(size_t j, void *argument)
{
    const struct problem *problem = argument;
    size_t n = (size_t)problem->n;
    for (size_t i = 0; i < n; i++) {
        problem->a[i + j * n] = noise(i > j ? i : j, i > j ? j : i) + (problem->routine == POTRF && i == j) * (double)n;
        if (problem->b)
            problem->b[i + j * n] = noise(i, j + n), problem->c[i + j * n] = NAN;
    }
}

/* Threads would take longer to start than a small call takes. */
static void for_each(size_t n, size_t count, void (*work)(size_t index, void *argument), void *argument)
{
    if (n >= 2048)
        parallel_for(count, work, argument);
    else
        for (size_t index = 0; index < count; index++)
            work(index, argument);
}

static void fill(struct problem *problem)
{
    for_each((size_t)problem->n, (size_t)problem->n, fill_column, problem);
}

struct product {
    size_t n;
    const double *matrix, *x;
    double *y;
};

static void multiply_band(size_t band, void *argument)
{
    const struct product *product = argument;
    const size_t n = product->n, first = band * BAND, end = first + BAND < n ? first + BAND : n;
    for (size_t j = 0; j < n; j++)
        for (size_t i = first; i < end; i++)
            product->y[i] += product->matrix[i + j * n] * product->x[j];
}

/* y = M x, by hand, so that the first call finds the BLAS as a fresh process does. */
static void multiply(size_t n, const double *matrix, const double *x, double *y)
{
    for_each(n, (n + BAND - 1) / BAND, multiply_band, &(struct product){n, matrix, x, memset(y, 0, n * sizeof *y)});
}

/* x = A x, where A is the product of the factors. */
static void apply_factors(const struct problem *problem, double *x)
{
    const int n = problem->n;
    const enum routine routine = problem->routine;
    cblas_dtrmv(CblasColMajor, routine == POTRF ? CblasLower : CblasUpper, routine == POTRF ? CblasTrans : CblasNoTrans,
                CblasNonUnit, n, problem->a, n, x, 1);
    if (routine != GEQRF)
        cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, routine == POTRF ? CblasNonUnit : CblasUnit, n, problem->a,
                    n, x, 1);
    for (int k = n - 1; k >= 0 && routine == GETRF; k--)
        cblas_dswap(1, x + k, 1, x + problem->pivots[k] - 1, 1);
    for (int k = n - 1; k >= 0 && routine == GEQRF; k--) {
        const double *v = problem->a + (size_t)k * (size_t)n + k + 1;
        double weight = problem->tau[k] * (x[k] + cblas_ddot(n - k - 1, v, 1, x + k + 1, 1));
        x[k] -= weight;
        cblas_daxpy(n - k - 1, -weight, v, 1, x + k + 1, 1);
    }
}

static void check_answer(const struct problem *problem, const double *x, const double *expected)
{
    double *y = memcpy(allocate((size_t)problem->n, sizeof *y), x, (size_t)problem->n * sizeof *y);
    if (problem->routine == GEMM)
        multiply((size_t)problem->n, problem->c, x, y);
    else
        apply_factors(problem, y);
    cblas_daxpy(problem->n, -1, expected, 1, y, 1);
    double error = cblas_dnrm2(problem->n, y, 1) / cblas_dnrm2(problem->n, expected, 1);
    if (!(error < 1e-10))
        fail("the answer is wrong: its relative error is %g", error);
    free(y);
}

static double time_call(const struct problem *problem)
{
    double start = now();
    entrant_run(problem);
    return now() - start;
}

int main(int argc, char **argv)
{
    static const char *const routines[] = {"gemm", "potrf", "getrf", "geqrf", NULL};
    size_t n = 2048, routine = GEMM, calls = 1;
    const struct program_option options[] = {
        {"size", &n, NULL}, {"routine", &routine, routines}, {"later-calls", &calls, NULL}, {0}};
    parse_options(argc, argv, "[--routine gemm|potrf|getrf|geqrf] [--size N] [--later-calls N]", options, NULL);
    struct problem problem = {(enum routine)routine,
                              (int)n,
                              n * n * sizeof(double),
                              allocate(n * n, sizeof(double)),
                              routine == GEMM ? allocate(n * n, sizeof(double)) : NULL,
                              routine == GEMM ? allocate(n * n, sizeof(double)) : NULL,
                              allocate(n, sizeof(double)),
                              allocate(n, sizeof(int))};
    double *x = allocate(3 * n, sizeof *x), *between = x + n, *expected = x + 2 * n;
    entrant_start(&problem);
    fill(&problem);
    for (size_t i = 0; i < n; i++)
        x[i] = noise(i, 2 * n);
    if (problem.b)
        multiply(n, problem.b, x, between);
    multiply(n, problem.a, problem.b ? between : x, expected);

    double first = time_call(&problem), later = INFINITY, end = now() + LATER_SECONDS;
    check_answer(&problem, x, expected);
    for (size_t call = 0; call < calls || now() < end; call++) {
        fill(&problem);
        later = fmin(later, time_call(&problem));
    }
    check_answer(&problem, x, expected);
    report_point("ms, first call", 1e3 * first, (double)n, "");
    report_point("ms, later calls", 1e3 * later, (double)n, "");
    entrant_stop();
    return 0;
}
