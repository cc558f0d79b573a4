/* gemm, syrk, herk and trsm. */
#include "linalg/level3.h"

char adjoint_of(const struct call *call)
{
    return element_is_complex(call->linalg->desc.element) ? 'C' : 'T';
}

static size_t rows_of(const struct operand *operand, char op)
{
    return op == 'N' ? operand->rows : operand->columns;
}

static size_t columns_of(const struct operand *operand, char op)
{
    return op == 'N' ? operand->columns : operand->rows;
}

static struct piece tile_of(struct call *call, struct operand *operand, char op, size_t i, size_t j)
{
    return op == 'N' ? call_tile(call, operand, i, j) : call_tile(call, operand, j, i);
}

/* ---- Products ---- */

struct product product_with_itself(struct operand *a, struct operand *c, char uplo, bool is_transposed, char transpose)
{
    struct product product = {a, a, c, 'N', 'N', uplo, -1, 1};
    *(is_transposed ? &product.op_a : &product.op_b) = transpose;
    return product;
}

static bool has_terms(const struct product *product)
{
    return product->alpha != 0 && columns_of(product->a, product->op_a) > 0;
}

void product_step(struct call *call, const void *options, size_t i, size_t j, size_t k)
{
    const struct product *product = options;
    const size_t row = product->uplo == 'U' ? j : i, column = product->uplo == 'U' ? i : j;
    const bool is_triangle = product->uplo && i == j;
    struct step step = {.kind = is_triangle ? STEP_RANK_K : STEP_GEMM,
                        .alpha = product->alpha,
                        .beta = k == 0 ? product->beta : 1,
                        .uplo = (char)(is_triangle ? product->uplo : 0),
                        .op_a = product->op_a,
                        .op_b = product->op_b,
                        .is_hermitian = product->op_a == 'C' || product->op_b == 'C'};
    const struct use c = {call_tile(call, product->c, row, column),
                          step.beta == 0 && !is_triangle ? HEDDLE_WRITE : HEDDLE_READ_WRITE};
    if (!has_terms(product)) {
        step.kind = STEP_SCALE;
        SUBMIT(call, step, c);
        return;
    }
    const struct use a = {tile_of(call, product->a, product->op_a, row, k), HEDDLE_READ};
    if (is_triangle)
        SUBMIT(call, step, a, c);
    else
        SUBMIT(call, step, a, {tile_of(call, product->b, product->op_b, k, column), HEDDLE_READ}, c);
}

static void product_tasks(struct call *call, const void *options)
{
    const struct product *product = options;
    size_t terms = product->op_a == 'N' ? product->a->across : product->a->down;
    walk(call,
         &(struct grid){product->c->down, product->c->across, has_terms(product) ? terms : product->beta != 1,
                        .is_lower = product->uplo, .step = product_step},
         product);
}

static heddle_status run_product(struct call *call, const struct product *product)
{
    const struct operand *c = product->c;
    size_t m = rows_of(product->a, product->op_a), k = columns_of(product->a, product->op_a);
    size_t also_k = rows_of(product->b, product->op_b), n = columns_of(product->b, product->op_b);
    call_require(call, k == also_k && m == c->rows && n == c->columns,
                 "the factors are %zu x %zu and %zu x %zu, which do not make C's %zu x %zu", m, k, also_k, n, c->rows,
                 c->columns);
    return call_run(call, tile_for_product(call, m > k ? m : k, n > k ? n : k), product_tasks, product);
}

heddle_status heddle_gemm(heddle_linalg *linalg, char op_a, char op_b, heddle_scalar alpha, heddle_data *a,
                          heddle_data *b, heddle_scalar beta, heddle_data *c)
{
    struct call call = call_begin(linalg, "gemm");
    struct product product = {.a = &call.a, .b = &call.b, .c = &call.c};
    product.op_a = call_option(&call, "op_a", op_a, "NTC");
    product.op_b = call_option(&call, "op_b", op_b, "NTC");
    product.alpha = call_scalar(&call, "alpha", alpha);
    product.beta = call_scalar(&call, "beta", beta);
    call_matrix(&call, &call.a, "A", a, false);
    call_matrix(&call, &call.b, "B", b, false);
    call_matrix(&call, &call.c, "C", c, true);
    return run_product(&call, &product);
}

static heddle_status rank_k(struct call *call, bool conjugates, char uplo, char op, heddle_scalar alpha, heddle_data *a,
                            heddle_scalar beta, heddle_data *c)
{
    const char *choices = adjoint_of(call) == 'T' ? "NTC" : conjugates ? "NC" : "NT";
    uplo = call_option(call, "uplo", uplo, "LU");
    op = call_option(call, "op", op, choices);
    struct product product =
        product_with_itself(&call->a, &call->c, uplo, op != 'N', (char)(conjugates ? adjoint_of(call) : 'T'));
    product.alpha = call_scalar(call, "alpha", alpha);
    product.beta = call_scalar(call, "beta", beta);
    call_matrix(call, &call->a, "A", a, false);
    call_matrix(call, &call->c, "C", c, true);
    return run_product(call, &product);
}

heddle_status heddle_syrk(heddle_linalg *linalg, char uplo, char op, heddle_scalar alpha, heddle_data *a,
                          heddle_scalar beta, heddle_data *c)
{
    struct call call = call_begin(linalg, "syrk");
    return rank_k(&call, false, uplo, op, alpha, a, beta, c);
}

heddle_status heddle_herk(heddle_linalg *linalg, char uplo, char op, double alpha, heddle_data *a, double beta,
                          heddle_data *c)
{
    struct call call = call_begin(linalg, "herk");
    return rank_k(&call, true, uplo, op, alpha, a, beta, c);
}

/* ---- Triangular solves ---- */

/* Row i of the grid is one of B's independent strips, and column j the tile of it that is solved j-th. */
static void solve_step(struct call *call, const void *options, size_t i, size_t j, size_t k)
{
    const struct solve *solve = options;
    const bool is_left = solve->side == 'L', is_lower = (solve->uplo == 'L') == (solve->op == 'N');
    const size_t own = is_left == is_lower ? j : call->a.down - 1 - j;
    const size_t solved = is_left == is_lower ? k : call->a.down - 1 - k;
    const char strips = is_left ? 'N' : 'T';
    const heddle_scalar factor = k == 0 ? solve->alpha : 1;
    const struct use b = {tile_of(call, &call->b, strips, own, i), HEDDLE_READ_WRITE};
    const struct use a = {tile_of(call, &call->a, solve->op, is_left ? own : solved, is_left ? solved : own),
                          HEDDLE_READ};
    struct step step = {.kind = STEP_GEMM, .alpha = -1, .beta = factor, .op_a = 'N', .op_b = 'N'};
    if (k == j) {
        step = (struct step){STEP_TRSM,           .alpha = factor,   .side = solve->side,
                             .uplo = solve->uplo, .op_a = solve->op, .diag = solve->diag};
        SUBMIT(call, step, a, b);
        return;
    }
    const struct use x = {tile_of(call, &call->b, strips, solved, i), HEDDLE_READ};
    *(is_left ? &step.op_a : &step.op_b) = solve->op;
    SUBMIT(call, step, is_left ? a : x, is_left ? x : a, b);
}

void solve_tasks(struct call *call, const void *options)
{
    const struct solve *solve = options;
    if (solve->alpha == 0)
        product_tasks(call, &(struct product){&call->a, &call->a, &call->b, 'N', 'N', .alpha = 0});
    else
        walk(call,
             &(struct grid){solve->side == 'L' ? call->b.across : call->b.down, call->a.down, call->a.down,
                            .is_chained = true, .step = solve_step},
             solve);
}

void take_system(struct call *call, char side, heddle_data *a, bool writes_a, heddle_data *b)
{
    call_matrix(call, &call->a, "A", a, writes_a);
    call_matrix(call, &call->b, "B", b, true);
    size_t order = side == 'L' ? call->b.rows : call->b.columns;
    call_require(call, call->a.rows == order && call->a.columns == order,
                 "A is %zu x %zu, and for a B of %zu x %zu must be %zu x %zu", call->a.rows, call->a.columns,
                 call->b.rows, call->b.columns, order, order);
}

heddle_status heddle_trsm(heddle_linalg *linalg, char side, char uplo, char op, char diag, heddle_scalar alpha,
                          heddle_data *a, heddle_data *b)
{
    struct call call = call_begin(linalg, "trsm");
    struct solve solve = {.side = call_option(&call, "side", side, "LR")};
    solve.uplo = call_option(&call, "uplo", uplo, "LU");
    solve.op = call_option(&call, "op", op, "NTC");
    solve.diag = call_option(&call, "diag", diag, "NU");
    solve.alpha = call_scalar(&call, "alpha", alpha);
    take_system(&call, solve.side, a, false, b);
    return call_run(&call, tile_for(&call, call.a.rows), solve_tasks, &solve);
}
