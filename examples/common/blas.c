/* OpenBLAS, set up for use inside tasks. */
#include "examples/common/blas.h"

/* Only the threaded builds of OpenBLAS have it, and no header declares it. */
__attribute__((weak)) int blas_thread_shutdown_(void);

void use_serial_blas(void)
{
    openblas_set_num_threads(1);
    /* OpenBLAS started its own threads when it was loaded, and they spin while they wait for work. */
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
}

double relative_error(size_t n, const double *expected, double *actual)
{
    cblas_daxpy((int)n, -1, expected, 1, actual, 1);
    return cblas_dnrm2((int)n, actual, 1) / cblas_dnrm2((int)n, expected, 1);
}
