/* Simulated programs whose times can be worked out by hand. */
#include <heddle/sched.h>
#include <heddle/simulate.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, HEDDLE_OK)
#define GB ((size_t)1000000000)
#define SUBMIT(seconds, ...)                                                                                           \
    OK(heddle_submit(                                                                                                  \
        &(heddle_task_desc){                                                                                           \
            .kernel = kernel, .params = &(double){seconds}, .params_size = sizeof(double), __VA_ARGS__},               \
        NULL))

static const heddle_simulated_gpu gpus[] = {{.memory = 3 * GB, .speed = 10}, {.memory = 3 * GB, .speed = 10}};
static const heddle_simulated_link links[] = {{.from = HEDDLE_HOST, .to = 0, .latency = 0.5, .bandwidth = 1e9},
                                              {.from = 0, .to = HEDDLE_HOST, .latency = 0, .bandwidth = 0.5e9},
                                              {.from = HEDDLE_HOST, .to = 1, .latency = 0, .bandwidth = 1e9},
                                              {.from = 0, .to = 1, .latency = 0, .bandwidth = 10e9}};

static heddle_runtime *runtime;
static heddle_kernel *kernel;
static uintptr_t next_address = 1;

static double cost(const heddle_cost_query *query)
{
    heddle_worker_info worker;
    OK(heddle_worker_describe(query->worker, &worker));
    return *(const double *)query->params / worker.speed;
}

static int never_runs(heddle_job *job)
{
    (void)job;
    return 1;
}

static void start_with(heddle_config config, size_t gpu_count, bool hides_costs)
{
    heddle_simulation_desc simulation = {.gpus = gpus,
                                         .gpu_count = gpu_count,
                                         .links = links,
                                         .link_count = 2 * gpu_count,
                                         .duration = hides_costs ? cost : NULL};
    config.sched = "eager";
    OK(heddle_simulate_start(&config, &simulation, &runtime));
    OK(heddle_kernel_create(
        runtime, &(heddle_kernel_desc){.name = "work", .cpu = never_runs, .cost = hides_costs ? NULL : cost}, &kernel));
}

static void start(int cpus, size_t gpu_count)
{
    start_with((heddle_config){.cpus = cpus}, gpu_count, false);
}

static int stop(void **state)
{
    (void)state;
    return (int)heddle_stop(runtime);
}

static heddle_data *gigabyte(void)
{
    heddle_data *data;
    OK(heddle_data_register(runtime, &(heddle_view){.ptr = (void *)next_address, .rows = GB, .element_size = 1},
                            &data));
    next_address += GB;
    return data;
}

static heddle_worker *gpu(int index)
{
    return heddle_worker_at(runtime, HEDDLE_GPU, index);
}

/* The host's costs may add up to a millisecond. */
static void assert_now(double seconds)
{
    assert_in_range(llround(1e6 * heddle_now(runtime)), llround(1e6 * seconds), llround(1e6 * seconds) + 1000);
}

static void assert_done_at(double seconds)
{
    OK(heddle_wait_all(runtime));
    assert_now(seconds);
}

static void cpus_run_side_by_side_and_a_chain_in_order(void **state)
{
    (void)state;
    start(4, 0);
    for (int i = 0; i < 9; i++)
        SUBMIT(1, .priority = 0);
    assert_done_at(3);
    heddle_data *data = gigabyte();
    for (int i = 0; i < 5; i++)
        SUBMIT(1, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}));
    assert_done_at(8);
}

static void kernels_share_a_gpu_whatever_their_streams(void **state)
{
    (void)state;
    start(HEDDLE_NONE, 1);
    for (int i = 0; i < 20; i++)
        SUBMIT(1, .priority = 0);
    assert_done_at(2);
}

static void copies_take_turns_on_a_link_and_overlap_kernels(void **state)
{
    (void)state;
    start(HEDDLE_NONE, 1);
    heddle_data *data[] = {gigabyte(), gigabyte()};
    for (int i = 0; i < 2; i++)
        SUBMIT(10, HEDDLE_ARGS({data[i], HEDDLE_READ_WRITE}));
    assert_done_at(1.5 + 1.5 + 1);
    OK(heddle_data_unregister(data[0]));
    assert_now(4 + 2);
}

static void a_result_goes_between_gpus_by_their_own_link(void **state)
{
    (void)state;
    start(HEDDLE_NONE, 2);
    heddle_data *data = gigabyte();
    SUBMIT(10, HEDDLE_ARGS({data, HEDDLE_WRITE}), .worker = gpu(0));
    SUBMIT(10, HEDDLE_ARGS({data, HEDDLE_READ}), .worker = gpu(1));
    assert_done_at(1 + 0.1 + 1);
}

static void a_temporary_comes_home_for_a_cpu(void **state)
{
    (void)state;
    start(1, 1);
    heddle_data *data;
    OK(heddle_data_temporary(runtime, &(heddle_view){.rows = GB / 100, .element_size = 1}, &data));
    SUBMIT(10, HEDDLE_ARGS({data, HEDDLE_WRITE}), .device = HEDDLE_GPU);
    SUBMIT(10, HEDDLE_ARGS({data, HEDDLE_READ}), .device = HEDDLE_CPU);
    assert_done_at(1 + 0.02 + 10);
}

static void a_full_gpu_writes_back_before_it_goes_on(void **state)
{
    (void)state;
    start_with((heddle_config){.cpus = HEDDLE_NONE, .gpu_budget = GB + GB / 2}, 1, false);
    for (int i = 0; i < 3; i++)
        SUBMIT(10, HEDDLE_ARGS({gigabyte(), HEDDLE_WRITE}));
    assert_done_at(1 + 2 + 1 + 2 + 1);
}

static void a_launch_costs_the_host_microseconds(void **state)
{
    (void)state;
    start(HEDDLE_NONE, 1);
    heddle_data *data = gigabyte();
    for (int i = 0; i < 1000; i++)
        SUBMIT(0, HEDDLE_ARGS({data, HEDDLE_WRITE}));
    OK(heddle_wait_all(runtime));
    assert_in_range(llround(1e6 * heddle_now(runtime)), 3700, 6000);
}

static void a_batch_is_one_launch_as_long_as_all_its_tasks(void **state)
{
    (void)state;
    start(HEDDLE_NONE, 1);
    OK(heddle_kernel_create(
        runtime, &(heddle_kernel_desc){.name = "batched", .cpu = never_runs, .cpu_batch = never_runs, .cost = cost},
        &kernel));
    for (int i = 0; i < 5000; i++)
        SUBMIT(20e-6, .priority = 0);
    assert_done_at(5000 * 2e-6);
}

static void time_passes_in_pauses_timeouts_polls_and_a_full_window(void **state)
{
    (void)state;
    start_with((heddle_config){.cpus = 1, .pending_window = 1}, 0, false);
    SUBMIT(HEDDLE_MAX_DURATION, .priority = 0);
    OK(heddle_simulate_idle(runtime, 2));
    assert_int_equal(heddle_wait_all_for(runtime, 3), HEDDLE_TIMEOUT);
    assert_now(5);
    SUBMIT(1e-4, .priority = 0);
    assert_now(HEDDLE_MAX_DURATION);
    while (heddle_wait_all_for(runtime, 0) == HEDDLE_TIMEOUT)
        continue;
    assert_now(HEDDLE_MAX_DURATION + 1e-4);
}

static void submit_another(heddle_status status, void *left)
{
    OK(status);
    assert_int_equal(heddle_simulate_idle(runtime, 1), HEDDLE_INVALID);
    if (--*(int *)left > 0)
        SUBMIT(1, .callback = submit_another, .callback_argument = left);
}

static void callbacks_may_submit_but_not_wait(void **state)
{
    (void)state;
    start(2, 0);
    int left = 3;
    SUBMIT(1, .callback = submit_another, .callback_argument = &left);
    assert_done_at(3);
}

static void a_wait_that_nothing_can_end_is_refused(void **state)
{
    (void)state;
    start(1, 0);
    heddle_data *data = gigabyte();
    heddle_hold *hold;
    OK(heddle_data_acquire_async(data, HEDDLE_WRITE, NULL, NULL, &hold));
    SUBMIT(1, HEDDLE_ARGS({data, HEDDLE_READ}));
    assert_int_equal(heddle_wait_all(runtime), HEDDLE_INVALID);
    OK(heddle_hold_release(hold));
}

static double last_prediction;

static void note_prediction(void *state, heddle_sched_task *task)
{
    (void)state;
    last_prediction = heddle_sched_run_time(task, gpu(0));
    heddle_sched_share(task, HEDDLE_GPU);
}

static void hidden_costs_are_learnt(void **state)
{
    (void)state;
    static const heddle_policy policy = {.abi = HEDDLE_POLICY_ABI, .name = "noting", .placeable = note_prediction};
    start_with((heddle_config){.cpus = 1, .policy = &policy}, 1, true);
    for (int i = 0; i < 5; i++) {
        SUBMIT(10, .priority = 0);
        assert_true(i > 0 || last_prediction < 0);
        assert_done_at(i + 1);
    }
    assert_true(fabs(last_prediction - 1) < 1e-3);
}

static double run_tiny_tasks(void)
{
    start_with((heddle_config){.cpus = 3}, 2, true);
    heddle_data *data[16];
    for (int i = 0; i < 16; i++)
        OK(heddle_data_temporary(runtime, &(heddle_view){.rows = 1000, .element_size = 1}, &data[i]));
    for (int i = 0; i < 3000; i++)
        SUBMIT(1e-5 * (i % 7), HEDDLE_ARGS({data[i % 16], HEDDLE_WRITE},
                                           {data[i < 16 ? i : i * 7 % 13], i < 16 ? HEDDLE_WRITE : HEDDLE_READ}));
    OK(heddle_wait_all(runtime));
    return heddle_now(runtime);
}

static void a_second_run_is_the_same_to_the_bit(void **state)
{
    double first = run_tiny_tasks();
    OK(stop(state));
    assert_true(run_tiny_tasks() == first);
}

static void a_task_with_no_duration_is_warned_of(void **state)
{
    (void)state;
    start(1, 0);
    SUBMIT(NAN, .priority = 0);
    assert_done_at(0);
    assert_non_null(strstr(heddle_warning(runtime, 0), "\"work\" has no duration"));
}

static void bad_descriptions_are_refused(void **state)
{
    (void)state;
    const heddle_simulation_desc bad[] = {
        {.gpu_count = 1},
        {.gpus = &(heddle_simulated_gpu){0}, .gpu_count = 1},
        {.gpus = &(heddle_simulated_gpu){.memory = GB, .speed = NAN}, .gpu_count = 1},
        {.gpus = gpus, .gpu_count = 1, .links = links, .link_count = 3},
        {.gpus = gpus,
         .gpu_count = 1,
         .links = &(heddle_simulated_link){.from = HEDDLE_HOST, .to = 0, .latency = 0, .bandwidth = 0},
         .link_count = 1},
        {.cpus = -7}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(heddle_simulate_start(NULL, &bad[i], &runtime), HEDDLE_INVALID);
    assert_int_equal(heddle_simulate_start(NULL, &(heddle_simulation_desc){.gpus = gpus, .gpu_count = 63}, &runtime),
                     HEDDLE_LIMIT);
    assert_int_equal(heddle_simulate_start(NULL, NULL, NULL), HEDDLE_INVALID);
    OK(heddle_start(&(heddle_config){.cpus = 1, .gpus = HEDDLE_NONE, .models = HEDDLE_MODELS_PRIVATE}, &runtime));
    assert_int_equal(heddle_simulate_idle(runtime, 1), HEDDLE_INVALID);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(cpus_run_side_by_side_and_a_chain_in_order),
                                       TEST(kernels_share_a_gpu_whatever_their_streams),
                                       TEST(copies_take_turns_on_a_link_and_overlap_kernels),
                                       TEST(a_result_goes_between_gpus_by_their_own_link),
                                       TEST(a_temporary_comes_home_for_a_cpu),
                                       TEST(a_full_gpu_writes_back_before_it_goes_on),
                                       TEST(a_launch_costs_the_host_microseconds),
                                       TEST(a_batch_is_one_launch_as_long_as_all_its_tasks),
                                       TEST(time_passes_in_pauses_timeouts_polls_and_a_full_window),
                                       TEST(callbacks_may_submit_but_not_wait),
                                       TEST(a_wait_that_nothing_can_end_is_refused),
                                       TEST(hidden_costs_are_learnt),
                                       TEST(a_second_run_is_the_same_to_the_bit),
                                       TEST(a_task_with_no_duration_is_warned_of),
                                       TEST(bad_descriptions_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
