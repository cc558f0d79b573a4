/* potrf, potrs and posv. Each one's option is the triangle's letter. */
#include "linalg/level3.h"

static void factor_step(struct call *call, const void *options, size_t i, size_t j, size_t k)
{
    const struct product *update = options;
    const bool is_lower = update->uplo == 'L';
    if (k < j) {
        product_step(call, update, i, j, k);
        return;
    }
    const struct piece diagonal = call_tile(call, &call->a, j, j);
    const struct step step = {i == j ? STEP_POTRF : STEP_TRSM,
                              .alpha = 1,
                              .first = (int)(j * call->tile),
                              .side = is_lower ? 'R' : 'L',
                              .uplo = update->uplo,
                              .op_a = adjoint_of(call),
                              .diag = 'N',
                              .writes_info = i == j};
    if (i == j)
        SUBMIT(call, step, {diagonal, HEDDLE_READ_WRITE});
    else
        SUBMIT(call, step, {diagonal, HEDDLE_READ},
               {call_tile(call, &call->a, is_lower ? i : j, is_lower ? j : i), HEDDLE_READ_WRITE});
}

static void factor(struct call *call, const void *options)
{
    const char uplo = *(const char *)options;
    const size_t side = call->a.down;
    const struct product update = product_with_itself(&call->a, &call->a, uplo, uplo == 'U', adjoint_of(call));
    walk(call, &(struct grid){side, side, side, .is_lower = true, .is_chained = true, .step = factor_step}, &update);
}

static void substitute(struct call *call, const void *options)
{
    const char uplo = *(const char *)options, ops[] = {'N', adjoint_of(call)};
    solve_tasks(call, &(struct solve){'L', uplo, ops[uplo == 'U'], 'N', 1});
    solve_tasks(call, &(struct solve){'L', uplo, ops[uplo == 'L'], 'N', 1});
}

static void factor_and_substitute(struct call *call, const void *options)
{
    factor(call, options);
    call->heeds_info = true;
    substitute(call, options);
}

static heddle_status run(struct call *call, char uplo, heddle_data *info,
                         void (*tasks)(struct call *call, const void *options))
{
    uplo = call_option(call, "uplo", uplo, "LU");
    call_info(call, info);
    return call_run(call, tile_for(call, call->a.rows), tasks, &uplo);
}

heddle_status heddle_potrf(heddle_linalg *linalg, char uplo, heddle_data *a, heddle_data *info)
{
    struct call call = call_begin(linalg, "potrf");
    call_matrix(&call, &call.a, "A", a, true);
    call_require(&call, call.a.rows == call.a.columns, "A is %zu x %zu, and must be square", call.a.rows,
                 call.a.columns);
    return run(&call, uplo, info, factor);
}

heddle_status heddle_potrs(heddle_linalg *linalg, char uplo, heddle_data *a, heddle_data *b)
{
    struct call call = call_begin(linalg, "potrs");
    take_system(&call, 'L', a, false, b);
    return run(&call, uplo, NULL, substitute);
}

heddle_status heddle_posv(heddle_linalg *linalg, char uplo, heddle_data *a, heddle_data *b, heddle_data *info)
{
    struct call call = call_begin(linalg, "posv");
    take_system(&call, 'L', a, true, b);
    return run(&call, uplo, info, factor_and_substitute);
}
