/* Checks a call's operands, cuts them up, and submits its tasks. */
#include "linalg/call.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { OPERANDS = 5, MOST_USES = 4, GPU_ALIGNMENT = 256 };

static struct operand *operand_at(struct call *call, int index)
{
    return (struct operand *[OPERANDS]){&call->a, &call->b, &call->c, &call->vector, &call->info}[index];
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Keeps a status, and puts the routine's name and `what` before its message. */
static bool fails(struct call *call, heddle_status status, const char *what)
{
    char message[1024];
    if (status) {
        snprintf(message, sizeof message, "%s", heddle_error());
        call->status = REFUSE(status, "%s: %s%s%s", call->routine, what, *what ? ": " : "", message);
    }
    return status;
}

struct call call_begin(const heddle_linalg *linalg, const char *routine)
{
    static const heddle_linalg none;
    struct call call = {.linalg = linalg ? linalg : &none, .routine = routine};
    call_require(&call, linalg, "the heddle_linalg is NULL; make one with heddle_linalg_create()");
    return call;
}

void call_require(struct call *call, bool condition, const char *format, ...)
{
    if (condition || call->status)
        return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fails(call, REFUSE(HEDDLE_INVALID, "%s", message), "");
}

char call_option(struct call *call, const char *name, char letter, const char *choices)
{
    char upper = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
    call_require(call, upper && strchr(choices, upper), "`%s` cannot be '%c'; give one of the letters %s", name,
                 letter >= ' ' && letter <= '~' ? letter : '?', choices);
    return (char)(upper == 'C' && !element_is_complex(call->linalg->desc.element) ? 'T' : upper);
}

heddle_scalar call_scalar(struct call *call, const char *name, heddle_scalar value)
{
    call_require(call, __imag__ value == 0 || element_is_complex(call->linalg->desc.element),
                 "`%s` is complex, but the elements are real", name);
    return value;
}

static void take(struct call *call, struct operand *operand, const char *name, heddle_data *data, size_t size,
                 bool is_written)
{
    heddle_view view;
    if (call->status || fails(call, heddle_data_view(data, &view), name))
        return;
    call_require(call, view.element_size == size, "%s has elements of %zu bytes, and must have %zu; check `element`",
                 name, view.element_size, size);
    call_require(call, view.planes == 1, "%s has %zu planes; pass a box of one", name, view.planes);
    if (!call->status && (view.stride > INT_MAX || view.columns > INT_MAX))
        fails(call, REFUSE(HEDDLE_LIMIT, "BLAS takes sizes and strides of at most %d", INT_MAX), name);
    *operand = (struct operand){name, data, view.rows, view.columns, .is_written = is_written};
}

void call_matrix(struct call *call, struct operand *operand, const char *name, heddle_data *data, bool is_written)
{
    take(call, operand, name, data, element_size(call->linalg->desc.element), is_written);
}

void call_vector(struct call *call, const char *name, heddle_data *data, size_t length, size_t size, bool is_written)
{
    struct operand *vector = &call->vector;
    take(call, vector, name, data, size, is_written);
    call_require(call, length == 0 || (vector->columns == 1 && vector->rows >= length),
                 "%s is %zu x %zu, and must be a vector of at least %zu", name, vector->rows, vector->columns, length);
    vector->rows = length;
}

void call_info(struct call *call, heddle_data *data)
{
    if (!data)
        return;
    take(call, &call->info, "info", data, sizeof(int), true);
    call_require(call, call->info.rows * call->info.columns == 1, "info must be one int, or NULL");
}

static void require_apart(struct call *call, const struct operand *first, const struct operand *second)
{
    bool overlaps = false;
    if (!call->status && first->data && second->data && (first->is_written || second->is_written))
        fails(call, heddle_data_overlaps(first->data, second->data, &overlaps), second->name);
    call_require(call, !overlaps, "%s and %s overlap, and one of them is written; work on a copy", first->name,
                 second->name);
}

static void count_tiles(struct call *call, struct operand *operand)
{
    operand->down = (operand->rows + call->tile - 1) / call->tile;
    operand->across = (operand->columns + call->tile - 1) / call->tile;
    if (!call->status && operand->down * operand->across > HEDDLE_MAX_TILES)
        fails(call,
              REFUSE(HEDDLE_LIMIT, "tiles of %zu make %zu x %zu, and the limit is %d; use larger tiles", call->tile,
                     operand->down, operand->across, HEDDLE_MAX_TILES),
              operand->name);
}

/* A part goes when its tasks have ended, and holds up none. */
static void let_go(struct piece *pieces, size_t count)
{
    for (size_t i = 0; pieces && i < count; i++)
        if (pieces[i].data)
            heddle_data_unregister_async(pieces[i].data, NULL, NULL);
    free(pieces);
}

static void clean_up(struct call *call)
{
    char message[1024];
    snprintf(message, sizeof message, "%s", call->status ? heddle_error() : "");
    for (int i = 0; i < OPERANDS; i++) {
        struct operand *operand = operand_at(call, i);
        let_go(operand->tiles, operand->down * operand->across);
        let_go(operand->panels, operand->down * operand->across);
        let_go(operand->temporaries, operand->across);
        if (call->status && call->submitted > 0 && operand->is_written)
            heddle_data_discard(operand->data);
    }
    heddle_task_release(call->last);
    heddle_task_release(call->fence);
    if (call->status)
        heddle_fail(0, "%s", message);
}

heddle_status call_run(struct call *call, size_t tile, void (*tasks)(struct call *call, const void *options),
                       const void *options)
{
    call->tile = least(tile, INT_MAX);
    for (int i = 0; i < OPERANDS; i++) {
        count_tiles(call, operand_at(call, i));
        for (int earlier = 0; earlier < i; earlier++)
            require_apart(call, operand_at(call, earlier), operand_at(call, i));
    }
    for (int pass = 0; pass < 2 && !call->status; pass++) {
        call->is_rehearsal = pass == 0;
        call->heeds_info = false;
        if (call->info.data)
            SUBMIT(call, (struct step){.kind = STEP_CLEAR}, {{call->info.data, 1, 1}, HEDDLE_WRITE});
        tasks(call, options);
    }
    clean_up(call);
    return call->status;
}

/* NULL after an error. */
static struct piece *place_of(struct call *call, struct piece **pieces, size_t count, size_t index)
{
    if (!call->status && !*pieces && !(*pieces = calloc(count, sizeof **pieces)))
        fails(call, REFUSE(HEDDLE_NO_MEMORY, "out of memory for %zu tiles", count), "");
    return call->status ? NULL : *pieces + index;
}

static struct piece part(struct call *call, struct operand *operand, struct piece **pieces, size_t i, size_t j,
                         size_t most_rows)
{
    struct piece *piece = place_of(call, pieces, operand->down * operand->across, i + j * operand->down);
    if (piece && !piece->data) {
        size_t row = i * call->tile, rows = least(most_rows, operand->rows - row);
        size_t column = j * call->tile, columns = least(call->tile, operand->columns - column);
        *piece = (struct piece){NULL, (int)rows, (int)columns};
        fails(call, heddle_data_part(operand->data, row, column, rows, columns, &piece->data), operand->name);
    }
    return piece ? *piece : (struct piece){0};
}

struct piece call_tile(struct call *call, struct operand *operand, size_t i, size_t j)
{
    return part(call, operand, &operand->tiles, i, j, call->tile);
}

struct piece call_panel(struct call *call, struct operand *operand, size_t i, size_t j)
{
    return part(call, operand, &operand->panels, i, j, SIZE_MAX);
}

struct piece call_temporary(struct call *call, struct operand *operand, size_t j, int rows, int columns)
{
    struct piece *piece = place_of(call, &operand->temporaries, operand->across, j);
    if (piece && !piece->data) {
        size_t size = element_size(call->linalg->desc.element);
        *piece = (struct piece){NULL, rows, columns};
        fails(call,
              heddle_data_temporary(call->linalg->runtime, heddle_matrix(NULL, (size_t)rows, (size_t)columns, 0, size),
                                    &piece->data),
              "");
    }
    return piece ? *piece : (struct piece){0};
}

/* At the most: each argument is taken to have the matrix's elements. */
static void require_fit(struct call *call, size_t scratch, size_t count, const struct block *shapes)
{
    size_t bytes = scratch + GPU_ALIGNMENT;
    for (size_t i = 0; i < count; i++)
        bytes += (size_t)shapes[i].rows * (size_t)shapes[i].columns * element_size(call->linalg->desc.element) +
                 GPU_ALIGNMENT;
    if (call->linalg->cpus == 0 && bytes > call->linalg->largest_gpu_budget)
        fails(
            call,
            REFUSE(HEDDLE_NO_WORKER,
                   "a task needs %zu bytes at once, but the largest GPU budget is %zu; use smaller tiles, or CPUs too",
                   bytes, call->linalg->largest_gpu_budget),
            "");
}

void call_submit(struct call *call, struct step step, size_t count, const struct use *uses)
{
    if (call->status)
        return;
    const heddle_linalg *linalg = call->linalg;
    heddle_access args[MOST_USES];
    struct block shapes[MOST_USES] = {0};
    for (size_t i = 0; i < count; i++) {
        args[i] = (heddle_access){uses[i].piece.data, uses[i].mode};
        shapes[i] = (struct block){.rows = uses[i].piece.rows, .columns = uses[i].piece.columns};
    }
    step.element = linalg->desc.element;
    step.writes_info &= call->info.data != NULL;
    step.heeds_info = call->heeds_info && call->info.data;
    if (step.writes_info || step.heeds_info)
        args[count++] = (heddle_access){call->info.data, step.writes_info ? HEDDLE_READ_WRITE : HEDDLE_READ_ON_HOST};
    size_t scratch = step_scratch(&step, shapes);
    if (call->is_rehearsal) {
        require_fit(call, scratch, count, shapes);
        return;
    }
    const heddle_task_desc desc = {.kernel = linalg->kernels[step.kind],
                                   .args = args,
                                   .arg_count = count,
                                   HEDDLE_PARAMS(step),
                                   .device = step.kind == STEP_CLEAR && linalg->cpus ? HEDDLE_CPU : linalg->desc.device,
                                   .after = &call->fence,
                                   .after_count = call->fence != NULL,
                                   .scratch = scratch,
                                   .work = step_flops(&step, shapes) * element_flops(step.element),
                                   .group = linalg->desc.group};
    heddle_task_release(call->last);
    call->last = NULL;
    call->submitted += !fails(call, heddle_submit(&desc, &call->last), "");
}

void call_fence(struct call *call)
{
    heddle_task_release(call->fence);
    call->fence = call->last;
    call->last = NULL;
}
