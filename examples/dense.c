/* Factors a symmetric positive definite matrix with libheddle-linalg, from ordinary memory, and checks the factor. */
#include "examples/common/example.h"
#include "examples/common/triangle.h"

#include <heddle/linalg.h>
#include <math.h>
#include <stdlib.h>

/* Returns LAPACK's `info`. Unregistering waits for the tasks, and brings the data home. */
static int factor(heddle_runtime *runtime, heddle_linalg *linalg, const heddle_view *matrix)
{
    int code;
    heddle_data *a, *info = register_vector(runtime, &code, 1, sizeof code);
    check(heddle_data_register(runtime, matrix, &a));
    check(heddle_potrf(linalg, 'L', a, info));
    check(heddle_data_unregister(a));
    check(heddle_data_unregister(info));
    return code;
}

int main(int argc, char **argv)
{
    size_t n = 0;
    const char *file = NULL;
    parse_options(argc, argv, "[FILE.mtx | --size N]", (const struct program_option[]){{"size", &n, NULL}, {0}}, &file);
    struct symmetric source = triangle_choose(file, n, 1);
    n = source.order;
    require_memory("the matrix", pow((double)n, 2) * sizeof(double));
    printf("matrix: %zu rows\n", n);

    const heddle_view a = *heddle_matrix(allocate(n * n, sizeof(double)), n, n, 0, sizeof(double));
    triangle_fill(&a, file ? &source : NULL);
    double *probe = triangle_probe(&a);

    heddle_runtime *runtime = start_runtime(NULL);
    heddle_linalg *linalg;
    check(heddle_linalg_create(runtime, NULL, &linalg));
    double start = now();
    int info = factor(runtime, linalg, &a);
    if (info)
        fail("the matrix is not positive definite: the pivot in row %d is not positive", info);
    triangle_report(&a, probe, now() - start, bytes_copied(runtime));
    report_devices(runtime);
    heddle_linalg_destroy(linalg);
    check(heddle_stop(runtime));
    free(probe);
    free(a.ptr);
    free(source.entries);
    return 0;
}
