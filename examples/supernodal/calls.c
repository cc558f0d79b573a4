/* The sparse factorisation's steps on a CPU. */
#include "examples/supernodal/calls.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

static void potrf(struct operand c)
{
    if (c.rows > 0 && LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', c.rows, c.values, c.stride) != 0)
        c.values[0] = NAN;
}

static void trsm(struct operand a, struct operand c)
{
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, c.rows, c.columns, 1, a.values,
                a.stride, c.values, c.stride);
}

static void update(struct operand a, struct operand b, struct operand c, struct scatter scatter)
{
    double product[WIDEST_SUPERNODE * WIDEST_SUPERNODE], *next = product;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, a.rows, b.rows, a.columns, 1, a.values, a.stride, b.values,
                b.stride, 0, product, a.rows);
    for (uint64_t columns = scatter.columns; columns; columns &= columns - 1) {
        double *column = c.values + (size_t)__builtin_ctzll(columns) * (size_t)c.stride;
        for (uint64_t rows = scatter.rows; rows; rows &= rows - 1)
            column[__builtin_ctzll(rows)] -= *next++;
    }
}

void step_on_cpu(enum step_kind kind, const struct operands *operands)
{
    if (kind == STEP_POTRF)
        potrf(operands->c);
    else if (kind == STEP_TRSM)
        trsm(operands->a, operands->c);
    else
        update(operands->a, operands->b, operands->c, operands->scatter);
}
