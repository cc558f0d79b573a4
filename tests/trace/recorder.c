/* Traces small programs, and reads back what was recorded. */
#include "core/trace/recorder.h"
#include "drivers/sim/sim.h"
#include "tools/timeline/read.h"

#include <glob.h>
#include <heddle/overflow.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, HEDDLE_OK)
#define SUBMIT(...) OK(heddle_submit(&(heddle_task_desc){__VA_ARGS__}, NULL))

static struct timeline timeline;
static atomic_int runs;

/* The library's arrays grow this many more times, and then never. */
static atomic_int growths_left = INT32_MAX;

static _Atomic(const struct trace *) starved_trace;

/* Of the next waits for a virtual GPU, those whose bits are set return late, and those between them a little. */
enum { LATE_MICROSECONDS = 100000 };
static atomic_uint late_waits;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
bool __real_array_grow(void *items, int *room, size_t item_size);
bool __wrap_array_grow(void *items, int *room, size_t item_size)
{
    const struct trace *trace = starved_trace;
    bool is_traces =
        trace && (const char *)items >= (const char *)trace && (const char *)items < (const char *)&trace->logs[2];
    return (!is_traces || atomic_fetch_sub(&growths_left, 1) > 0) && __real_array_grow(items, room, item_size);
}

void __real_sim_await(struct position position);
void __wrap_sim_await(struct position position)
{
    __real_sim_await(position);
    unsigned late = late_waits;
    late_waits = late >> 1;
    if (late)
        usleep(late & 1 ? LATE_MICROSECONDS : LATE_MICROSECONDS / 100);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int succeed(heddle_job *job)
{
    (void)job;
    runs++;
    return 0;
}

static int give_up(heddle_job *job)
{
    (void)job;
    return 1;
}

static double cost(const heddle_cost_query *query)
{
    heddle_worker_info info;
    heddle_worker_describe(query->worker, &info);
    return info.device == HEDDLE_GPU ? 1e-3 : 5e-3;
}

/* With one CPU worker and one virtual GPU. */
static heddle_status try_start(const char *path, heddle_runtime **runtime)
{
    return heddle_start(
        &(heddle_config){.cpus = 1, .machine = "machine.json", .models = HEDDLE_MODELS_PRIVATE, .trace = path},
        runtime);
}

static heddle_runtime *start(const char *path)
{
    heddle_runtime *runtime;
    OK(try_start(path, &runtime));
    return runtime;
}

static heddle_kernel *create(heddle_runtime *runtime, heddle_kernel_desc desc)
{
    heddle_kernel *kernel;
    OK(heddle_kernel_create(runtime, &desc, &kernel));
    return kernel;
}

static heddle_data *matrix(heddle_runtime *runtime)
{
    static double elements[8 * 8];
    heddle_data *data;
    OK(heddle_data_register(runtime, &(heddle_view){elements, 8, 8, 8, .element_size = sizeof *elements}, &data));
    return data;
}

/* As it was written: timeline_load() would replace the GPUs' charges. */
static const struct step *load(void)
{
    timeline_free(&timeline);
    growths_left = INT32_MAX;
    struct read_error error;
    FILE *stream = fopen("run.json", "r");
    assert_non_null(stream);
    bool is_read = timeline_read(stream, &timeline, &error);
    fclose(stream);
    if (!is_read)
        fail_msg("%s", error.text);
    assert_int_equal(unlink("run.json"), 0);
    return timeline.steps.items;
}

static void a_task_is_recorded_with_all_that_a_replay_needs(void **state)
{
    (void)state;
    heddle_runtime *runtime = start("run.json");
    heddle_kernel *kernel =
        create(runtime, (heddle_kernel_desc){.name = "k", .cpu = succeed, .cost = cost, .needs.sm = 70});
    heddle_data *whole = matrix(runtime), *half, *corner, *temporary;
    OK(heddle_data_part(whole, 4, 0, 4, 8, &half));
    OK(heddle_data_part(half, 1, 6, 3, 2, &corner));
    OK(heddle_data_temporary(runtime, &(heddle_view){.rows = 5, .element_size = 4}, &temporary));
    heddle_task *first;
    OK(heddle_submit(&(heddle_task_desc){.kernel = kernel, .worker = heddle_worker_at(runtime, HEDDLE_CPU, 0)},
                     &first));
    SUBMIT(.kernel = kernel, HEDDLE_ARGS({corner, HEDDLE_READ}, {temporary, HEDDLE_WRITE}, {corner, HEDDLE_WRITE}),
           .after = &first, .after_count = 1, .priority = -3, .scratch = 100, .work = 2.5, .device = HEDDLE_GPU);
    OK(heddle_stop(runtime));

    const struct step *steps = load(), *task = &steps[1];
    assert_int_equal(timeline.steps.count, 3); /* The stop waits. */
    assert_true(steps[0].pinned == 0 && steps[0].worker == 0 && steps[0].fits == 1 && steps[0].predicted == 5e-3F);
    assert_true(task->device == HEDDLE_GPU && task->worker == 1 && task->fits == 2 && task->predicted == 1e-3F);
    assert_true(task->priority == -3 && task->scratch == 100 && task->work == 2.5);
    assert_true(task->after.count == 1 && timeline.after.items[task->after.first] == 0);
    assert_true(task->at <= task->start && steps[0].end <= task->start && task->measured > 0 &&
                task->end <= timeline.duration + 0.1);
    assert_true(fabs(timeline_cost(&timeline, task, 1) - 1e-3) < 1e-9);
    assert_int_equal(timeline.kernels.items[task->kernel].needs.sm, 70);
    assert_int_equal(timeline.workers.items[1].budget, 1 << 20);

    assert_int_equal(task->accesses.count, 2);
    const struct recorded_access *accesses = &timeline.accesses.items[task->accesses.first];
    const struct recorded_data *written = &timeline.data.items[accesses[0].data],
                               *part = &timeline.data.items[accesses[1].data];
    assert_true(accesses[0].mode == HEDDLE_WRITE && written->is_temporary && written->rows == 5 &&
                written->element_size == 4);
    assert_true(accesses[1].mode == HEDDLE_READ_WRITE && part->row == 1 && part->column == 6 && part->rows == 3 &&
                part->columns == 2);
    assert_int_equal(timeline.data.items[part->parent].row, 4);
    assert_int_equal(timeline.copies.count, 2);
    ARRAY_EACH (struct recorded_copy, copy, timeline.copies)
        assert_true(copy->is_staged && copy->bytes == sizeof(double[3][2]));
}

static void operations_waits_and_outcomes_are_recorded_in_order(void **state)
{
    (void)state;
    heddle_runtime *runtime = start("run.json");
    heddle_kernel *kernel = create(runtime, (heddle_kernel_desc){.name = "k", .cpu = give_up});
    heddle_data *data = matrix(runtime);
    OK(heddle_data_prefetch(data, 0));
    OK(heddle_data_evict(data, 0));
    OK(heddle_data_acquire(data, HEDDLE_READ_WRITE));
    OK(heddle_data_release(data));
    SUBMIT(.kernel = kernel, HEDDLE_ARGS({data, HEDDLE_WRITE}));
    SUBMIT(.kernel = kernel, HEDDLE_ARGS({data, HEDDLE_READ}));
    assert_int_equal(heddle_wait_all(runtime), HEDDLE_TASK_FAILED);
    OK(heddle_data_discard(data));
    OK(heddle_data_unregister(data));
    OK(heddle_stop(runtime));

    static const int expected[][2] = {{STEP_PREFETCH, 1}, {STEP_EVICT, 1},       {STEP_ACQUIRE, -1}, {STEP_WAIT, 2},
                                      {STEP_RELEASE, 2},  {STEP_TASK, -1},       {STEP_TASK, -1},    {STEP_WAIT, -1},
                                      {STEP_DISCARD, -1}, {STEP_UNREGISTER, -1}, {STEP_WAIT, 9},     {STEP_WAIT, -1}};
    const struct step *steps = load();
    assert_int_equal(timeline.steps.count, sizeof expected / sizeof *expected);
    for (int i = 0; i < timeline.steps.count; i++) {
        assert_int_equal(steps[i].kind, expected[i][0]);
        assert_int_equal(steps[i].target, expected[i][1]);
    }
    assert_int_equal(timeline.accesses.items[steps[2].accesses.first].mode, HEDDLE_READ_WRITE);
    assert_true(steps[5].outcome == OUTCOME_FAILED && steps[6].outcome == OUTCOME_CANCELLED);
}

static void a_reductions_own_steps_are_internal_and_costs_are_learnt(void **state)
{
    (void)state;
    heddle_runtime *runtime = start("run.json");
    heddle_kernel *add = create(runtime, (heddle_kernel_desc){.name = "add", .cpu = succeed});
    heddle_data *data = matrix(runtime);
    OK(heddle_data_set_reduction(data, add, create(runtime, (heddle_kernel_desc){.name = "combine", .cpu = succeed})));
    for (int i = 0; i < 20; i++)
        SUBMIT(.kernel = add, HEDDLE_ARGS({data, HEDDLE_REDUCE}), .device = i % 2 ? HEDDLE_CPU : HEDDLE_GPU);
    OK(heddle_stop(runtime));

    const struct step *steps = load();
    assert_int_equal(timeline.steps.count, 20 + 2 * 2 + 1); /* Two partials are combined and freed. */
    for (int i = 0; i < timeline.steps.count - 1; i++)
        assert_int_equal(steps[i].is_internal, i >= 20);
    assert_true(timeline.data.items[0].identity == 0 && timeline.data.items[0].combine == 1);
    assert_true(steps[0].predicted < 0 && timeline_cost(&timeline, &steps[0], 1) > 0);
}

static void a_path_that_cannot_be_written_fails_the_start(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"nowhere/run.json", "No such file"},
                                           {"machine.json/run.json", "Not a directory"},
                                           {".", "is a directory"},
                                           {"pipe", "not a plain file"}};
    assert_int_equal(mkfifo("pipe", 0600), 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        heddle_runtime *runtime;
        assert_int_equal(try_start(cases[i][0], &runtime), HEDDLE_INVALID);
        assert_non_null(strstr(heddle_error(), cases[i][0]));
        assert_non_null(strstr(heddle_error(), cases[i][1]));
    }
    unlink("pipe");
}

static void a_write_that_fails_is_reported_by_the_stop(void **state)
{
    (void)state;
    assert_int_equal(heddle_stop(start("/dev/full")), HEDDLE_SYSTEM);
    assert_non_null(strstr(heddle_error(), "No space left"));
    assert_int_equal(mkdir("gone", 0700), 0);
    heddle_runtime *runtime = start("gone/run.json");
    assert_int_equal(rmdir("gone"), 0);
    assert_int_equal(heddle_stop(runtime), HEDDLE_SYSTEM);
}

static void *stop(void *runtime)
{
    return heddle_stop(runtime) == HEDDLE_OK ? NULL : runtime;
}

static void runtimes_that_share_a_path_leave_one_whole_trace(void **state)
{
    (void)state;
    heddle_runtime *runtimes[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        heddle_kernel *kernel =
            create(runtimes[i] = start("run.json"), (heddle_kernel_desc){.name = "k", .cpu = succeed});
        for (int task = 0; task < 3000 + i; task++)
            SUBMIT(.kernel = kernel, .device = HEDDLE_CPU, .priority = i);
    }
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, stop, runtimes[i]), 0);
    for (int i = 0; i < 2; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    const struct step *steps = load();
    for (int i = 0, tasks = timeline.steps.count - 1; i < 3000; i++)
        assert_int_equal(3000 + steps[i].priority, tasks);
    glob_t drafts;
    assert_int_equal(glob(".heddle*", 0, NULL, &drafts), GLOB_NOMATCH);
}

static void lack_of_memory_loses_events_and_no_task(void **state)
{
    (void)state;
    enum { TASKS = 40 };
    int warned_runs = 0;
    for (int allowed = 0; allowed == 0 || timeline.lost > 0; allowed++) {
        heddle_runtime *runtime = start("run.json");
        growths_left = allowed;
        starved_trace = trace_of(handle_graph(runtime)->observer);
        runs = 0;
        heddle_kernel *kernel = create(runtime, (heddle_kernel_desc){.name = "k", .cpu = succeed});
        heddle_data *data = matrix(runtime);
        for (int i = 0; i < TASKS; i++)
            SUBMIT(.kernel = kernel, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}), .device = i % 2 ? HEDDLE_CPU : HEDDLE_GPU);
        OK(heddle_data_unregister(data));
        bool has_lost = growths_left < 0;
        assert_true(!has_lost || strstr(heddle_warning(runtime, 0), "used up its share of the memory"));
        warned_runs += has_lost;
        OK(heddle_stop(runtime));
        starved_trace = NULL;
        assert_int_equal(runs, TASKS);
        load();
        assert_true(timeline.lost > 0 || (!has_lost && timeline.steps.count == TASKS + 3));
    }
    assert_true(warned_runs > 10);
}

static void a_trace_takes_only_a_share_of_the_memory(void **state)
{
    (void)state;
    heddle_runtime *runtime = start("run.json");
    struct trace *trace = trace_of(handle_graph(runtime)->observer);
    trace->budget = 100000;
    runs = 0;
    heddle_kernel *kernel = create(runtime, (heddle_kernel_desc){.name = "k", .cpu = succeed});
    for (int i = 0; i < 2000; i++)
        SUBMIT(.kernel = kernel, .device = HEDDLE_CPU);
    OK(heddle_wait_all(runtime));
    assert_non_null(strstr(heddle_warning(runtime, 0), "share of the memory"));
    assert_true((size_t)trace->logs[0].runs.count * sizeof(struct run) < trace->budget / 4);
    OK(heddle_stop(runtime));
    assert_int_equal(runs, 2000);
    load();
    assert_true(timeline.lost > 0);
    assert_in_range(timeline.steps.count, 100, 100000 / sizeof(struct step));
}

/* A frame's worth of every kind of call, with a task that comes after one far back. */
static void run_frame(heddle_runtime *runtime, heddle_kernel *kernel, heddle_data *lasting, heddle_task *first, int i)
{
    heddle_data *frame, *half;
    OK(heddle_data_temporary(runtime, &(heddle_view){.rows = 8, .element_size = 4}, &frame));
    OK(heddle_data_part(frame, 4, 0, 4, 1, &half));
    SUBMIT(.kernel = kernel, HEDDLE_ARGS({frame, HEDDLE_WRITE}), .device = HEDDLE_CPU, .after = &first,
           .after_count = 1);
    SUBMIT(.kernel = kernel, HEDDLE_ARGS({half, HEDDLE_READ}, {lasting, HEDDLE_READ_WRITE}), .device = HEDDLE_GPU,
           .priority = i);
    OK(heddle_data_acquire(lasting, HEDDLE_READ));
    OK(heddle_data_release(lasting));
    OK(heddle_data_unregister(frame));
}

static void expect_latest_frames(int last, int ring)
{
    load();
    assert_in_range(timeline.steps.count, ring, 4 * ring);
    assert_true(timeline.data.count < ring && timeline.copies.count > 0 && timeline.copies.count < ring);
    assert_true(timeline.steps.items[0].at < timeline.duration / 2);
    for (int i = timeline.steps.count - 1; i >= 0; i--) {
        const struct step *step = &timeline.steps.items[i];
        if (step->kind != STEP_TASK || step->device != HEDDLE_GPU)
            continue;
        const struct recorded_data *half = &timeline.data.items[timeline.accesses.items[step->accesses.first].data];
        assert_true(step->priority == last-- && step_has_run(step));
        assert_true(half->row == 4 && timeline.data.items[half->parent].rows == 8);
    }
}

static void a_ring_keeps_the_latest_calls_and_can_be_saved_while_it_runs(void **state)
{
    (void)state;
    enum { RING = 200, FRAMES = 600 };
    heddle_runtime *runtime;
    heddle_config config = {.cpus = 1, .machine = "machine.json", .models = HEDDLE_MODELS_PRIVATE};
    OK(heddle_start(&config, &runtime));
    assert_int_equal(heddle_trace_save(runtime, "run.json"), HEDDLE_INVALID);
    OK(heddle_stop(runtime));
    config.trace = "run.json";
    config.trace_ring = RING;
    OK(heddle_start(&config, &runtime));
    heddle_kernel *kernel = create(runtime, (heddle_kernel_desc){.name = "k", .cpu = succeed});
    heddle_data *lasting = matrix(runtime);
    heddle_task *first;
    OK(heddle_submit(&(heddle_task_desc){.kernel = kernel}, &first));
    for (int i = 1; i <= FRAMES; i++) {
        run_frame(runtime, kernel, lasting, first, i);
        if (i % 97 == 0) {
            OK(heddle_trace_save(runtime, "run.json"));
            expect_latest_frames(i, RING);
        }
    }
    assert_int_equal(heddle_trace_save(runtime, "."), HEDDLE_INVALID);
    OK(heddle_stop(runtime));
    expect_latest_frames(FRAMES, RING);
}

static int submit_children(heddle_job *job)
{
    heddle_data *data = heddle_job_data(job, 0);
    int status = 0;
    for (int i = 0; !status && i < 300; i++)
        status = heddle_submit(&(heddle_task_desc){.kernel = heddle_job_context(job), HEDDLE_ARGS({data, HEDDLE_READ})},
                               NULL) ||
                 heddle_job_wait(job);
    return status;
}

/* Children may come after the program has unregistered their data, so only their parent's place makes sense of them. */
static void a_ring_keeps_the_parents_of_what_it_keeps(void **state)
{
    (void)state;
    for (int ring = 4; ring < 400; ring += ring / 2) {
        heddle_runtime *runtime;
        OK(heddle_start(&(heddle_config){.cpus = 1, .gpus = HEDDLE_NONE, .trace = "run.json", .trace_ring = ring},
                        &runtime));
        heddle_kernel *child = create(runtime, (heddle_kernel_desc){.name = "child", .cpu = succeed});
        heddle_kernel *parent =
            create(runtime, (heddle_kernel_desc){.name = "parent", .cpu = submit_children, .context = child});
        heddle_data *data = matrix(runtime);
        SUBMIT(.kernel = parent, HEDDLE_ARGS({data, HEDDLE_READ}));
        OK(heddle_data_unregister(data));
        OK(heddle_stop(runtime));
        load();
        for (int i = 0; i < timeline.steps.count; i++)
            if (timeline.steps.items[i].kind == STEP_TASK && timeline.steps.items[i].kernel == 0)
                assert_int_not_equal(timeline.steps.items[i].parent, NO_INDEX);
    }
}

static int defer(heddle_job *job)
{
    heddle_hold *hold;
    heddle_status status = heddle_job_defer(job, &hold);
    atomic_store((heddle_hold * _Atomic *)heddle_job_context(job), hold);
    return status;
}

static void groups_homes_deferrals_and_overflows_are_recorded(void **state)
{
    (void)state;
    static int on_gpu;
    heddle_hold *_Atomic hold = NULL;
    heddle_runtime *runtime = start("run.json");
    heddle_kernel *plain = create(runtime, (heddle_kernel_desc){.name = "plain", .cpu = succeed});
    heddle_kernel *late = create(runtime, (heddle_kernel_desc){.name = "late", .cpu = defer, .context = (void *)&hold});
    heddle_data *data;
    heddle_group *group;
    heddle_overflow *overflow;
    OK(heddle_data_register_on(runtime, 0, &(heddle_view){&on_gpu, 1, 1, 1, .element_size = sizeof on_gpu}, &data));
    OK(heddle_group_create(runtime, &group));
    OK(heddle_overflow_create(runtime, &overflow));
    OK(heddle_overflow_set_limit(overflow, 0));
    SUBMIT(.kernel = late, .device = HEDDLE_CPU, .group = group);
    while (!hold)
        usleep(100);
    OK(heddle_hold_release(hold));
    OK(heddle_group_wait(group));
    OK(heddle_overflow_execute(overflow, &(heddle_task_desc){.kernel = plain, HEDDLE_ARGS({data, HEDDLE_READ})}, NULL,
                               NULL));
    heddle_overflow_destroy(overflow);
    OK(heddle_stop(runtime));

    const struct step *steps = load();
    assert_true(steps[0].group == 1 && steps[0].released >= steps[0].start && steps[0].released <= steps[1].at);
    assert_true(steps[1].kind == STEP_WAIT && steps[1].group == 1);
    assert_true(steps[2].is_in_caller && steps[2].group == 0 && steps[2].start >= steps[2].at &&
                steps[2].measured >= 0);
    assert_int_equal(timeline.data.items[0].home, 1);
}

static void waking_late_at_the_start_does_not_shift_a_gpus_times(void **state)
{
    (void)state;
    late_waits = ~4U; /* All but the third. */
    heddle_runtime *runtime = start("run.json");
    late_waits = 0;
    heddle_kernel *kernel = create(runtime, (heddle_kernel_desc){.name = "k", .cpu = succeed});
    SUBMIT(.kernel = kernel, .device = HEDDLE_GPU);
    OK(heddle_stop(runtime));

    const struct step *task = load(), *wait = task + 1;
    assert_true(task->at <= task->start && task->end < wait->end + LATE_MICROSECONDS / 2e6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_task_is_recorded_with_all_that_a_replay_needs),
                                       cmocka_unit_test(operations_waits_and_outcomes_are_recorded_in_order),
                                       cmocka_unit_test(groups_homes_deferrals_and_overflows_are_recorded),
                                       cmocka_unit_test(a_reductions_own_steps_are_internal_and_costs_are_learnt),
                                       cmocka_unit_test(waking_late_at_the_start_does_not_shift_a_gpus_times),
                                       cmocka_unit_test(a_path_that_cannot_be_written_fails_the_start),
                                       cmocka_unit_test(a_write_that_fails_is_reported_by_the_stop),
                                       cmocka_unit_test(runtimes_that_share_a_path_leave_one_whole_trace),
                                       cmocka_unit_test(a_ring_keeps_the_parents_of_what_it_keeps),
                                       cmocka_unit_test(a_ring_keeps_the_latest_calls_and_can_be_saved_while_it_runs),
                                       cmocka_unit_test(lack_of_memory_loses_events_and_no_task),
                                       cmocka_unit_test(a_trace_takes_only_a_share_of_the_memory)};
    char directory[] = "/tmp/heddle-trace-XXXXXX";
    FILE *machine = mkdtemp(directory) && chdir(directory) == 0 ? fopen("machine.json", "we") : NULL;
    if (!machine)
        return EXIT_FAILURE;
    fputs("{\"gpus\": [{\"memory\": \"1MiB\"}]}", machine);
    fclose(machine);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    timeline_free(&timeline);
    unlink("machine.json");
    rmdir(directory);
    return failures;
}
