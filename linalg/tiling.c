/* Chooses tiles by the workers that they must keep busy, and the order by the memory that they must pass through. */
#include "linalg/tiling.h"

#include <math.h>

/* Below the least a kernel is slow for its flops, and past the most it gains nothing. A GPU ends a kernel on a tile
 * below the ample size sooner than the next can be launched. */
enum { CPU_LEAST = 128, CPU_MOST = 512, GPU_LEAST = 512, GPU_AMPLE = 1024, GPU_MOST = 2048, GRAIN = 64 };

/* The tiles that a worker should have: for a factorisation to keep it busy, and for its copies to overlap its work. */
enum { TILES_PER_CPU = 32, TILES_PER_GPU = 256, TILES_TO_OVERLAP = 64 };

/* That a core needs beside a GPU, even if they are then too small for the GPU: a small call stays on the cores, since
 * setting a GPU up takes longer. */
enum { FEWEST_FOR_TRIANGLE = 4, FEWEST_FOR_PRODUCT = 1 };

/* That a GPU should hold at once. */
enum { TILES_HELD = 48, PANELS_HELD = 8 };

/* Of the panels that it holds. The others are on their way in or out. */
#define STRIP_SHARE 0.6

/* A narrower strip would gain little from staying on the GPUs, and would leave the cores with nothing to do. */
enum { LEAST_STRIP = 4 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t divided_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

static size_t rounded(double side)
{
    return side < GRAIN ? (size_t)fmax(side, 1) : (size_t)side / GRAIN * GRAIN;
}

static double elements_held(const heddle_linalg *linalg)
{
    return (double)linalg->least_gpu_budget / (double)element_size(linalg->desc.element);
}

static double elements_of(const struct operand *operand)
{
    return (double)operand->rows * (double)operand->columns;
}

static double least_beside_gpus(const struct call *call, double fewest_per_cpu)
{
    if (call->linalg->cpus == 0)
        return GPU_LEAST;
    double elements = fmax(elements_of(&call->a), fmax(elements_of(&call->b), elements_of(&call->c)));
    return fmin(fmax(sqrt(elements / (fewest_per_cpu * call->linalg->cpus)), CPU_LEAST), GPU_LEAST);
}

static size_t choose_tile(const struct call *call, double elements, double tiles_per_gpu, double fewest_per_cpu)
{
    const heddle_linalg *linalg = call->linalg;
    if (linalg->desc.tile)
        return linalg->desc.tile;
    if (linalg->gpus == 0)
        return rounded(fmin(fmax(sqrt(elements / (TILES_PER_CPU * fmax(linalg->cpus, 1))), CPU_LEAST), CPU_MOST));
    double smallest = fmin(fmax(sqrt(elements / TILES_TO_OVERLAP), least_beside_gpus(call, fewest_per_cpu)), GPU_AMPLE);
    double side = fmin(fmax(sqrt(elements / (tiles_per_gpu * linalg->gpus)), smallest), GPU_MOST);
    double held = fmax(sqrt(elements_held(linalg) / TILES_HELD), linalg->cpus ? CPU_LEAST : 1);
    return (size_t)exp2(fmin(round(log2(side)), floor(log2(held)))); /* cuBLAS's own blocks divide a power of two. */
}

size_t tile_for(const struct call *call, size_t order)
{
    return choose_tile(call, (double)order * (double)order, TILES_PER_GPU, FEWEST_FOR_TRIANGLE);
}

size_t tile_for_product(const struct call *call, size_t rows, size_t columns)
{
    return choose_tile(call, (double)rows * (double)columns, TILES_TO_OVERLAP, FEWEST_FOR_PRODUCT);
}

size_t panel_for(const struct call *call)
{
    const heddle_linalg *linalg = call->linalg;
    size_t rows = call->a.rows, tile = tile_for(call, call->a.columns);
    if (linalg->desc.tile || linalg->gpus == 0)
        return tile;
    double held = fmin(elements_held(linalg) / PANELS_HELD, 1 << 30) / fmax((double)rows, 1); /* cuSOLVER has ints. */
    return least(tile, rounded(fmax(held, linalg->cpus ? GRAIN : 1)));
}

/* How many of A's panels can stay on the GPUs while the earlier ones stream past them. */
static size_t strip_for(const struct call *call)
{
    const heddle_linalg *linalg = call->linalg;
    const size_t all = call->a.across;
    double held = elements_held(linalg) * linalg->gpus / ((double)call->tile * fmax((double)call->a.rows, 1));
    if (all == 0 || held >= (double)all)
        return all;
    return divided_up(all, divided_up(all, (size_t)fmax(STRIP_SHARE * held, 1)));
}

struct patch {
    size_t rows, columns;
};

/* While a patch of cells stays on the GPUs, what its steps read streams past it: a tile for each of its rows and one
 * for each of its columns. If the patch is one row, what its columns read can stay for the next too. */
static struct patch choose_patch(const struct call *call, const struct grid *grid)
{
    const heddle_linalg *linalg = call->linalg;
    double held = elements_held(linalg) * linalg->gpus / ((double)call->tile * (double)call->tile), fewest = INFINITY;
    struct patch best = {1, 1};
    for (size_t bands = 1; linalg->gpus > 0 && bands <= grid->rows; bands += 1 + bands / 16) {
        size_t rows = divided_up(grid->rows, bands);
        double columns = (held - 2 * (double)rows) / (double)(rows + 2);
        if (columns < 1)
            continue;
        size_t strips = divided_up(grid->columns, (size_t)fmin(columns, (double)grid->columns));
        double loads = (double)(strips * grid->rows + bands * grid->columns);
        if (loads < fewest) {
            fewest = loads;
            best = (struct patch){rows, divided_up(grid->columns, strips)};
        }
    }
    return best;
}

static void walk_patch(struct call *call, const struct grid *grid, const void *options, struct patch first,
                       struct patch size)
{
    const struct patch end = {least(first.rows + size.rows, grid->rows),
                              least(first.columns + size.columns, grid->columns)};
    size_t depth = grid->is_chained ? least(grid->depth, end.columns) : grid->depth;
    for (size_t k = 0; k < depth && !call->status; k++)
        for (size_t j = grid->is_chained && k > first.columns ? k : first.columns; j < end.columns; j++)
            for (size_t i = grid->is_lower && j > first.rows ? j : first.rows; i < end.rows; i++)
                grid->step(call, options, i, j, k);
}

void walk(struct call *call, const struct grid *grid, const void *options)
{
    if (grid->columns == 0)
        return;
    const struct patch size = choose_patch(call, grid);
    for (size_t column = 0; column < grid->columns; column += size.columns)
        for (size_t row = grid->is_lower ? column : 0; row < grid->rows; row += size.rows)
            walk_patch(call, grid, options, (struct patch){row, column}, size);
}

/* The next strip waits, or its first steps would fill every pause and push this one off the GPUs. */
void walk_panels(struct call *call, grid_step *step)
{
    const struct grid grid = {1, call->a.across, call->vector.down, .is_chained = true, .step = step};
    const struct patch strip = {1, strip_for(call)};
    for (size_t column = 0; column < grid.columns; column += strip.columns) {
        if (column > 0 && strip.columns >= LEAST_STRIP)
            call_fence(call);
        walk_patch(call, &grid, NULL, (struct patch){0, column}, strip);
    }
}
