/* Times one graph of CPU tasks on the runtime that is linked with it, and checks that they all ran, in order. */
#include "bench/tasks/harness.h"

#include "bench/figures.h"
#include "examples/common/program.h"

#include <stdatomic.h>

enum graph { INDEPENDENT, CHAIN, STENCIL };
enum { MAX_WORKERS = 1024, COLUMNS_PER_WORKER = 4 };

static size_t graph = INDEPENDENT, task_count = 100000, task_nanoseconds, width;
static size_t submitted;
static struct cell cells[2 * COLUMNS_PER_WORKER * MAX_WORKERS];

/* Independent tasks are counted by thread, since one shared counter would cost more than some runtimes do. */
static struct cell thread_counts[MAX_WORKERS + 1];
static atomic_size_t threads_seen;
static _Thread_local struct cell *thread_count;

static void work(void)
{
    if (task_nanoseconds == 0)
        return;
    double end = now() + (double)task_nanoseconds * 1e-9;
    while (now() < end)
        ;
}

void independent_task(void)
{
    work();
    if (!thread_count)
        thread_count = &thread_counts[atomic_fetch_add(&threads_seen, 1)];
    thread_count->depth++;
}

void chain_task(struct cell *cell)
{
    uint64_t depth = cell->depth;
    work();
    cell->depth = depth + 1;
}

/* Inputs from different steps, which only a wrong order gives, leave the depth short for good. */
void stencil_task(const struct cell *left, const struct cell *middle, const struct cell *right, struct cell *out)
{
    work();
    out->depth = left->depth == middle->depth && right->depth == middle->depth ? middle->depth + 1 : 0;
}

/* The stencil is a ring of columns. Each step reads one row of cells and writes the other. */
static void submit_stencil_step(size_t step)
{
    size_t from = step % 2 * width, to = width - from;
    for (size_t i = 0; i < width; i++)
        submit_stencil((struct stencil_point){.left = from + (i == 0 ? width : i) - 1,
                                              .middle = from + i,
                                              .right = from + (i + 1 == width ? 0 : i + 1),
                                              .out = to + i});
}

static void submit_graph(void)
{
    for (size_t i = 0; graph == INDEPENDENT && i < task_count; i++)
        submit_independent();
    for (size_t i = 0; graph == CHAIN && i < task_count; i++)
        submit_chain(0);
    for (size_t i = 0; graph == STENCIL && i < task_count / width; i++)
        submit_stencil_step(submitted / width + i);
    submitted += task_count;
}

/* Only one graph ran, so the other graphs' counts are 0. */
static size_t tasks_done(void)
{
    size_t done = 0, last_row = graph == STENCIL ? submitted / width % 2 * width : 0;
    for (size_t i = 0; i < width; i++)
        done += cells[last_row + i].depth;
    for (size_t i = 0; i < threads_seen; i++)
        done += thread_counts[i].depth;
    return done;
}

int main(int argc, char **argv)
{
    static const char *const graphs[] = {"independent", "chain", "stencil", NULL};
    size_t workers = usable_cores() > 1 ? usable_cores() - 1 : 1;
    const struct program_option options[] = {{"graph", &graph, graphs},
                                             {"tasks", &task_count, NULL},
                                             {"nanoseconds", &task_nanoseconds, NULL},
                                             {"workers", &workers, NULL},
                                             {0}};
    parse_options(argc, argv, "[--graph independent|chain|stencil] [--tasks N] [--nanoseconds N] [--workers N]",
                  options, NULL);
    if (workers > MAX_WORKERS)
        fail("--workers is at most %d", MAX_WORKERS);
    width = graph == STENCIL ? COLUMNS_PER_WORKER * workers : 1;
    task_count = (task_count + width - 1) / width * width;

    runtime_start(workers, cells, 2 * width);
    runtime_run(submit_graph); /* Warms up threads, caches and pools. */
    double start = now();
    runtime_run(submit_graph);
    double seconds = now() - start;
    runtime_stop();

    if (tasks_done() != submitted)
        fail("only %zu of %zu tasks ran in order", tasks_done(), submitted);
    report_figure("us per task", seconds * 1e6 / (double)task_count);
    if (task_nanoseconds)
        report_figure("% efficiency", (double)task_count * (double)task_nanoseconds * 1e-7 / (double)workers / seconds);
    return 0;
}
