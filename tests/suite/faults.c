/* Virtual GPUs that do not start, that fault, or whose memory another process takes. */
#include "tests/suite/groups.h"

#include <string.h>

#define START_FAULTY(faults, ...) START_WITH(NO_CARD | A_GPU, .machine = rig_machine(1, faults), __VA_ARGS__)

TEST(a_gpu_that_fails_to_start_is_left_out_with_the_reason)
{
    START_FAULTY("\"start\": true", .cpus = 1);
    assert_int_equal(heddle_worker_count(runtime, HEDDLE_GPU), rig->gpus - 1);
    EXPECT_TEXT(heddle_warning(runtime, 0), "Test");
    heddle_data *x = vector(8, 0);
    add(x, 1, NULL);
    add(x, 1, gpu(0));
    EXPECT_ALL(x, 2);
    OK(fixture_stop());
}

TEST(a_lost_gpu_takes_only_its_tasks_and_its_only_copies)
{
    START_FAULTY("\"launch\": 4", .cpus = 2);
    heddle_data *shared = vector(64, 1), *only = vector(64, 0), *saved = vector(64, 0), *victim = vector(64, 0);
    struct outcome *outcome = NEW(struct outcome);
    look(shared, gpu(0));
    fill(only, 2, gpu(0));
    fill(saved, 3, gpu(0));
    EXPECT_ALL(saved, 3);
    OK(heddle_wait_all(runtime));
    heddle_task *faulting = SUBMIT(FILL, HEDDLE_ARGS({victim, HEDDLE_WRITE}), .worker = gpu(0), .callback = record,
                                   .callback_argument = outcome);
    heddle_task *dependent = look(victim, cpu(0));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_task_wait(faulting));
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(dependent));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_wait_all(runtime));
    EXPECT(HEDDLE_DEVICE_LOST, outcome->status);
    assert_true(outcome->calls == 1 && describe(gpu(0)).is_lost && !is_valid(shared, 0));

    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_acquire(only, HEDDLE_READ));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_unregister(only));
    EXPECT(HEDDLE_NO_WORKER, heddle_submit(TASK(NOTHING, .worker = gpu(0)), NULL));
    OK(heddle_data_prefetch(shared, 0));
    for (int t = 0; t < 20; t++)
        SUBMIT(COMBINE, HEDDLE_ARGS({saved, HEDDLE_READ_WRITE}, {shared, HEDDLE_READ}),
               .device = rig->gpus > 1 ? HEDDLE_GPU : HEDDLE_ANY);
    copy(saved, victim, NULL);
    EXPECT_ALL(victim, 23);
}

TEST(nothing_waits_to_bring_a_value_to_a_lost_home)
{
    START_WITH(NO_CARD | TWO_GPUS, .machine = rig_machine(1, "\"launch\": 1"));
    heddle_data *x = lend_on(0, (heddle_view){allocate(256), 64, .element_size = sizeof(uint32_t)});
    OK(heddle_task_wait(fill(x, 1, gpu(1))));
    SUBMIT(NOTHING, .worker = gpu(0));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_wait_all(runtime));
    EXPECT_ALL(x, 1);
    OK(heddle_task_wait(fill(x, 2, gpu(1))));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_unregister(x));
}

static int await_four_pending(heddle_job *job)
{
    (void)job;
    for (heddle_counters counters = {0}; counters.pending < 4; sleep_microseconds(100))
        heddle_counters_read(runtime, &counters);
    return 0;
}

TEST(a_hand_out_that_fails_does_not_count_as_a_write)
{
    START_FAULTY("\"launch\": 1", .cpus = 1);
    heddle_data *x = lend_on(0, (heddle_view){allocate(256), 64, .element_size = sizeof(uint32_t)}), *y = vector(64, 0);
    fill(x, 1, cpu(0));
    OK(heddle_wait_all(runtime));
    submit(&(heddle_task_desc){
        .kernel = host_kernel(await_four_pending, NULL), HEDDLE_ARGS({y, HEDDLE_READ_WRITE}), .worker = cpu(0)});
    add(y, 1, gpu(0));
    copy(y, x, cpu(0));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_stream_hand_out(NULL, &(heddle_access){x, HEDDLE_WRITE}, 1));
    EXPECT(HEDDLE_TASK_FAILED, heddle_data_acquire(x, HEDDLE_READ));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_wait_all(runtime));
}

TEST(every_waiter_wakes_when_the_last_worker_is_lost)
{
    START_FAULTY("\"launch\": 3", .cpus = HEDDLE_NONE, .gpus = 1);
    heddle_data *x = vector(64, 0), *token = barrier();
    heddle_task *tasks[300];
    heddle_hold *hold;
    for (size_t t = 0; t < LENGTH(tasks); t++)
        tasks[t] = SUBMIT(NOTHING, HEDDLE_ARGS({token, HEDDLE_READ}, {x, t % 2 ? HEDDLE_WRITE : HEDDLE_READ}));
    OK(heddle_data_acquire_async(x, HEDDLE_READ, NULL, NULL, &hold));
    lift_barrier();
    assert_int_not_equal(heddle_hold_wait_for(hold, HEDDLE_FOREVER), HEDDLE_OK);
    OK(heddle_hold_release(hold));
    for (size_t t = 2; t < LENGTH(tasks); t++)
        assert_int_not_equal(heddle_task_wait(tasks[t]), HEDDLE_OK);
    EXPECT(HEDDLE_DEVICE_LOST, heddle_wait_all(runtime));
}

TEST(tasks_not_yet_issued_go_to_the_remaining_workers)
{
    START_FAULTY("\"launch\": 1", .cpus = 1);
    heddle_data *token = barrier(), *x = vector(64, 0);
    for (int t = 0; t < 50; t++)
        SUBMIT(ADD, HEDDLE_ARGS({x, HEDDLE_READ_WRITE}, {token, HEDDLE_READ}), EFFECTS(.value = 1));
    heddle_task *pinned = look(token, gpu(0));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_task_wait(SUBMIT(NOTHING, .worker = gpu(0))));
    lift_barrier();
    EXPECT_ALL(x, 50);
    EXPECT(HEDDLE_DEVICE_LOST, heddle_task_wait(pinned));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_wait_all(runtime));
}

TEST(a_fault_on_the_way_home_is_not_taken_for_a_value)
{
    START_FAULTY("\"copy\": 1", .cpus = 1);
    heddle_data *x = vector(64, 0);
    OK(heddle_task_wait(fill(x, 1, gpu(0))));
    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_acquire(x, HEDDLE_READ));
    heddle_wait_all(runtime); /* No task failed, so it may or may not tell of the GPU. */
    fill(x, 2, NULL);
    EXPECT_ALL(x, 2);
}

TEST(memory_that_another_process_took_is_done_without)
{
    START_FAULTY("\"available\": \"512KiB\"", .cpus = 1, .gpus = 1, .gpu_budget = 16 * MIB);
    heddle_data *small[16], *large = vector(WORDS(MIB), 0), *doomed = vector(WORDS(MIB), 0);
    for (size_t s = 0; s < LENGTH(small); s++)
        add(small[s] = vector(WORDS(128 * KIB), 0), 1, gpu(0));
    for (size_t s = 0; s < LENGTH(small); s++)
        EXPECT_ALL(small[s], 1);

    /* With the CPU busy, the GPU is the first to try. */
    occupy(cpu(0));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(add(large, 1, NULL), 0.05));
    gate_set(true);
    EXPECT_ALL(large, 1);

    heddle_status status = heddle_submit(TASK(FILL, HEDDLE_ARGS({doomed, HEDDLE_WRITE}), .worker = gpu(0)), NULL);
    if (status != HEDDLE_NO_WORKER) /* Heddle may have lowered the budget by now. */
        EXPECT(HEDDLE_NO_MEMORY, heddle_wait_all(runtime));
    add(small[0], 1, gpu(0));
    EXPECT_ALL(small[0], 2);
}

int test_faults(void)
{
    const struct CMUnitTest cases[] = {
        CASE(a_gpu_that_fails_to_start_is_left_out_with_the_reason),
        CASE(a_lost_gpu_takes_only_its_tasks_and_its_only_copies),
        CASE(nothing_waits_to_bring_a_value_to_a_lost_home),
        CASE(a_hand_out_that_fails_does_not_count_as_a_write),
        CASE(every_waiter_wakes_when_the_last_worker_is_lost),
        CASE(tasks_not_yet_issued_go_to_the_remaining_workers),
        CASE(a_fault_on_the_way_home_is_not_taken_for_a_value),
        CASE(memory_that_another_process_took_is_done_without),
    };
    return RUN_CASES("faults", cases);
}
