/* Times heddle_start() and the first task, in a fresh process. */
#include "bench/start_heddle.h"

static int mark(heddle_job *job)
{
    *(bool *)heddle_job_context(job) = true;
    return 0;
}

int main(int argc, char **argv)
{
    size_t cpus = 0;
    const struct program_option options[] = {{"cpus", &cpus, NULL}, {0}};
    parse_options(argc, argv, "[--cpus N]\nWithout --cpus it starts one GPU.", options, NULL);

    bool has_run = false;
    double start = now();
    heddle_runtime *runtime = start_heddle(cpus);
    heddle_kernel_desc desc = {.name = "mark", .cpu = mark, .cuda = mark, .context = &has_run};
    SUBMIT(.kernel = create_described_kernel(runtime, &desc));
    check(heddle_wait_all(runtime));
    double seconds = now() - start;

    if (!has_run)
        fail("the task did not run");
    report_figure("ms", seconds * 1e3);
    check(heddle_stop(runtime));
    return 0;
}
