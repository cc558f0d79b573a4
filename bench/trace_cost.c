/* Measures what tracing adds to a stencil of short CPU tasks, while they run and when the trace is written. */
#include "bench/figures.h"
#include "examples/common/example.h"

#include <math.h>
#include <stdlib.h>

enum { CELLS = 256 };

struct bench {
    size_t tasks, microseconds, workers;
};

struct times {
    double run, whole; /* Without and with heddle_stop(). */
};

static int count_cpu(heddle_job *job)
{
    for (double end = now() + *(const double *)heddle_params(job); now() < end;)
        continue;
    ++*(size_t *)heddle_arg(job, 0)->ptr;
    return 0;
}

/* Each task updates a cell of one row from two of the other. */
static struct times run(const struct bench *bench, const char *trace)
{
    size_t counts[2][CELLS] = {0}, total = 0;
    heddle_data *cells[2][CELLS];
    heddle_runtime *runtime = start_runtime(&(heddle_config){
        .cpus = (int)bench->workers, .gpus = HEDDLE_NONE, .models = HEDDLE_MODELS_PRIVATE, .trace = trace});
    heddle_kernel *count = create_kernel(runtime, "count", count_cpu, NULL, NULL);
    for (int i = 0; i < 2 * CELLS; i++)
        cells[i % 2][i / 2] = register_vector(runtime, &counts[i % 2][i / 2], 1, sizeof(size_t));

    double seconds = (double)bench->microseconds * 1e-6, start = now();
    for (size_t i = 0; i < bench->tasks; i++) {
        size_t row = i / CELLS % 2;
        SUBMIT(.kernel = count, HEDDLE_PARAMS(seconds),
               HEDDLE_ARGS({cells[row][i % CELLS], HEDDLE_READ_WRITE}, {cells[!row][i % CELLS], HEDDLE_READ},
                           {cells[!row][(i + 1) % CELLS], HEDDLE_READ}));
    }
    check(heddle_wait_all(runtime));
    struct times times = {.run = now() - start};
    check(heddle_stop(runtime));
    times.whole = now() - start;

    for (int i = 0; i < 2 * CELLS; i++)
        total += counts[i % 2][i / 2];
    if (total != bench->tasks)
        fail("only %zu of %zu tasks counted", total, bench->tasks);
    return times;
}

int main(int argc, char **argv)
{
    struct bench bench = {.tasks = 20000, .microseconds = 100};
    size_t rounds = 5;
    const char *trace = NULL;
    const struct program_option options[] = {{"tasks", &bench.tasks, NULL},
                                             {"microseconds", &bench.microseconds, NULL},
                                             {"workers", &bench.workers, NULL},
                                             {"rounds", &rounds, NULL},
                                             {0}};
    parse_options(argc, argv, "[--tasks N] [--microseconds N] [--workers N] [--rounds N] TRACE.json", options, &trace);
    if (!trace)
        fail("name a file for the trace");
    unsetenv("HEDDLE_TRACE");

    struct times best[2] = {{INFINITY, INFINITY}, {INFINITY, INFINITY}};
    for (size_t i = 0; i < 2 * rounds; i++) { /* By turns, so that both meet the same noise. */
        struct times times = run(&bench, i % 2 ? trace : NULL);
        best[i % 2] = (struct times){fmin(best[i % 2].run, times.run), fmin(best[i % 2].whole, times.whole)};
    }
    report_figure("% longer until the last task", 100 * (best[1].run / best[0].run - 1));
    report_figure("% longer with the writing", 100 * (best[1].whole / best[0].whole - 1));
    report_figure("us per task to write", (best[1].whole - best[1].run) * 1e6 / (double)bench.tasks);
    return 0;
}
