/* Times one graph of CPU tasks on the runtime that is linked with it, and checks that they all ran, in order. */
#include "bench/tasks/harness.h"

#include "bench/figures.h"
#include "examples/common/program.h"

#include <stdatomic.h>

enum graph { INDEPENDENT, CHAIN, STENCIL };
enum { MAX_WORKERS = 1024, COLUMNS_PER_WORKER = 4, PASSES = 3, MAX_SIZES = 20, PASS_NANOSECONDS = 20000000 };

static const char usage[] =
    "[--graph independent|chain|stencil] [--tasks N] [--workers N] [--nanoseconds N [--sizes N]]\n"
    "Tasks are empty, or take the nanoseconds, which double for each further size.";

static size_t graph = INDEPENDENT, task_count, task_nanoseconds, width;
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

/* Each pass of a sweep holds about the same work, so that long tasks do not make it long. */
static void size_pass(size_t most_tasks, size_t workers)
{
    size_t filling = task_nanoseconds ? PASS_NANOSECONDS * workers / task_nanoseconds : most_tasks;
    task_count = ((filling < most_tasks ? filling : most_tasks) / width + 1) * width;
}

static double seconds_per_task(void)
{
    double start = now();
    runtime_run(submit_graph);
    return (now() - start) / (double)task_count;
}

int main(int argc, char **argv)
{
    static const char *const graphs[] = {"independent", "chain", "stencil", NULL};
    size_t workers = usable_cores() > 1 ? usable_cores() - 1 : 1, most_tasks = 100000, shortest = 0, sizes = 1;
    const struct program_option options[] = {{"graph", &graph, graphs},        {"tasks", &most_tasks, NULL},
                                             {"nanoseconds", &shortest, NULL}, {"sizes", &sizes, NULL},
                                             {"workers", &workers, NULL},      {0}};
    parse_options(argc, argv, usage, options, NULL);
    if (workers > MAX_WORKERS || sizes > MAX_SIZES)
        fail("--workers is at most %d, and --sizes at most %d", MAX_WORKERS, MAX_SIZES);
    width = graph == STENCIL ? COLUMNS_PER_WORKER * workers : 1;

    double seconds[MAX_SIZES * PASSES];
    size_t threads = runtime_start(workers, cells, 2 * width);
    size_pass(most_tasks, workers);
    runtime_run(submit_graph); /* Warms up threads, caches and pools. */
    for (size_t i = 0; i < sizes * PASSES; i++) {
        task_nanoseconds = shortest << i / PASSES;
        size_pass(most_tasks, workers);
        seconds[i] = seconds_per_task();
    }
    runtime_stop();

    if (tasks_done() != submitted)
        fail("only %zu of %zu tasks ran in order", tasks_done(), submitted);
    for (size_t i = 0; i < sizes * PASSES; i++) {
        double micros = (double)(shortest << i / PASSES) * 1e-3;
        if (shortest)
            report_point("% efficiency", micros * 1e-4 / (double)threads / seconds[i], micros, "");
        else
            report_figure("us per task", seconds[i] * 1e6);
    }
    return 0;
}
