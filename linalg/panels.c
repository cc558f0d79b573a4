/* getrf, getrs, gesv and geqrf: the routines whose tasks take whole columns, as LAPACK's pivots and reflectors need. */
#include "linalg/level3.h"

static heddle_status run(struct call *call, void (*tasks)(struct call *call, const void *options), const void *options)
{
    return call_run(call, panel_for(call), tasks, options);
}

static size_t shorter_side(const struct operand *a)
{
    return a->rows < a->columns ? a->rows : a->columns;
}

/* ---- LU ---- */

static void lu_step(struct call *call, const void *options, size_t i, size_t j, size_t k)
{
    (void)options;
    const struct step step = {k == j ? STEP_GETRF : STEP_ELIMINATE, .first = (int)(k * call->tile),
                              .writes_info = k == j};
    const struct piece pivots = call_tile(call, &call->vector, k, i);
    const struct use own = {call_panel(call, &call->a, k, j), HEDDLE_READ_WRITE};
    if (k == j)
        SUBMIT(call, step, own, {pivots, HEDDLE_WRITE});
    else
        SUBMIT(call, step, {call_panel(call, &call->a, k, k), HEDDLE_READ}, {pivots, HEDDLE_READ}, own);
}

/* A column of L gets the later steps' swaps last of all, so that until then its rows are as its updates need them. */
static void factor_lu(struct call *call, const void *options)
{
    (void)options;
    walk_panels(call, lu_step);
    for (size_t j = 0; j < call->vector.down; j++)
        for (size_t k = j + 1; k < call->vector.down; k++)
            SUBMIT(call, ((struct step){STEP_SWAP, .first = (int)(k * call->tile)}),
                   {call_tile(call, &call->vector, k, 0), HEDDLE_READ},
                   {call_panel(call, &call->a, k, j), HEDDLE_READ_WRITE});
}

static void swap_b(struct call *call, bool is_backwards)
{
    const struct step step = {STEP_SWAP, .is_backwards = is_backwards, .checks_pivots = !call->vector.is_written};
    for (size_t j = 0; j < call->b.across && call->b.down > 0; j++)
        SUBMIT(call, step, {call_panel(call, &call->vector, 0, 0), HEDDLE_READ},
               {call_panel(call, &call->b, 0, j), HEDDLE_READ_WRITE});
}

static void substitute(struct call *call, const void *options)
{
    const char op = *(const char *)options;
    const struct solve solves[] = {{'L', 'L', op, 'U', 1}, {'L', 'U', op, 'N', 1}};
    if (op == 'N')
        swap_b(call, false);
    solve_tasks(call, &solves[op != 'N']);
    solve_tasks(call, &solves[op == 'N']);
    if (op != 'N')
        swap_b(call, true);
}

static void factor_and_substitute(struct call *call, const void *options)
{
    factor_lu(call, options);
    call->heeds_info = true;
    substitute(call, "N");
}

heddle_status heddle_getrf(heddle_linalg *linalg, heddle_data *a, heddle_data *pivots, heddle_data *info)
{
    struct call call = call_begin(linalg, "getrf");
    call_matrix(&call, &call.a, "A", a, true);
    call_vector(&call, "pivots", pivots, shorter_side(&call.a), sizeof(int), true);
    call_info(&call, info);
    return run(&call, factor_lu, NULL);
}

heddle_status heddle_getrs(heddle_linalg *linalg, char op, heddle_data *a, heddle_data *pivots, heddle_data *b)
{
    struct call call = call_begin(linalg, "getrs");
    op = call_option(&call, "op", op, "NTC");
    take_system(&call, 'L', a, false, b);
    call_vector(&call, "pivots", pivots, call.a.rows, sizeof(int), false);
    return run(&call, substitute, &op);
}

heddle_status heddle_gesv(heddle_linalg *linalg, heddle_data *a, heddle_data *pivots, heddle_data *b, heddle_data *info)
{
    struct call call = call_begin(linalg, "gesv");
    take_system(&call, 'L', a, true, b);
    call_vector(&call, "pivots", pivots, call.a.rows, sizeof(int), true);
    call_info(&call, info);
    return run(&call, factor_and_substitute, NULL);
}

/* ---- QR ---- */

static void qr_step(struct call *call, const void *options, size_t i, size_t j, size_t k)
{
    (void)options;
    const struct step step = {.kind = k == j ? STEP_GEQRF : STEP_REFLECT};
    const struct use own = {call_panel(call, &call->a, k, j), HEDDLE_READ_WRITE};
    const struct use tau = {call_tile(call, &call->vector, k, i), HEDDLE_WRITE};
    if (k + 1 == call->a.across) { /* No column is left to reflect. */
        SUBMIT(call, step, own, tau);
        return;
    }
    const struct piece reflector = call_temporary(call, &call->a, k, tau.piece.rows, 2 * tau.piece.rows);
    if (k == j)
        SUBMIT(call, step, own, tau, {reflector, HEDDLE_WRITE});
    else
        SUBMIT(call, step, {call_panel(call, &call->a, k, k), HEDDLE_READ}, {reflector, HEDDLE_READ}, own);
}

static void factor_qr(struct call *call, const void *options)
{
    (void)options;
    walk_panels(call, qr_step);
}

heddle_status heddle_geqrf(heddle_linalg *linalg, heddle_data *a, heddle_data *tau)
{
    struct call call = call_begin(linalg, "geqrf");
    call_matrix(&call, &call.a, "A", a, true);
    call_vector(&call, "tau", tau, shorter_side(&call.a), element_size(call.linalg->desc.element), true);
    return run(&call, factor_qr, NULL);
}
