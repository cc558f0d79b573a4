/* A GPU that dies, or is given up, while work is under way. */
#include "tests/stalls/controls.h"

#include "core/device/timing.h"

/* The first half of the buffer is on its way from GPU 0 into GPU 1's block of all of it. */
static heddle_data *half_under_way(heddle_data *whole)
{
    heddle_data *half = part(whole, 0, 0, 32, 1);
    OK(heddle_task_wait(look(whole, gpu(1))));
    OK(heddle_task_wait(fill(whole, 5, gpu(0))));
    stall_lane(1, LANE_PEER_IN);
    OK(heddle_data_prefetch(half, 1));
    await_pending(1, LANE_PEER_IN);
    return half;
}

TEST(a_copy_whose_source_died_is_not_trusted_beside_a_good_neighbour)
{
    START_ANEW(.cpus = 1);
    heddle_data *whole = vector(64, 0), *half = half_under_way(whole);
    OK(heddle_task_wait(fill(part(whole, 32, 0, 32, 1), 6, gpu(1))));
    kill_gpu(0);
    resume_all();
    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_acquire(half, HEDDLE_READ));
}

TEST(a_kernel_fails_if_the_source_of_its_input_died_meanwhile)
{
    START_ANEW(.cpus = 1);
    heddle_task *reader = look(half_under_way(vector(64, 0)), gpu(1));
    EVENTUALLY(describe(gpu(1)).tasks == 2);
    kill_gpu(0);
    resume_all();
    EXPECT(HEDDLE_DEVICE_LOST, heddle_task_wait(reader));
}

static void keep_worker(heddle_status status, void *has_begun)
{
    (void)status;
    *(atomic_bool *)has_begun = true;
    while (!has_happened())
        sleep_microseconds(200);
}

static void do_nothing(void)
{
}

TEST(a_home_waits_to_hear_that_the_source_lived)
{
    START_ANEW(.cpus = 1);
    heddle_data *x = lend_on(1, (heddle_view){allocate(256), 64, .element_size = sizeof(uint32_t)});
    atomic_bool *has_begun = NEW(atomic_bool);
    OK(heddle_task_wait(fill(x, 5, gpu(0))));
    soon(do_nothing);
    SUBMIT(NOTHING, .worker = gpu(0), .callback = keep_worker, .callback_argument = has_begun);
    EVENTUALLY(*has_begun);
    kill_gpu(0);
    EXPECT(HEDDLE_DEVICE_LOST, heddle_data_unregister(x));
}

TEST(a_gpu_that_is_given_up_ends_no_task_while_it_still_runs)
{
    START_ANEW(.cpus = 1);
    heddle_task *running = occupy(gpu(0));
    gpu_lose(gpu_at(0));
    heddle_status status = heddle_task_wait_for(running, A_WHILE);
    gate_set(true);
    EXPECT(HEDDLE_TIMEOUT, status);
    EXPECT(HEDDLE_DEVICE_LOST, heddle_task_wait(running));
}

TEST(memory_is_not_given_back_while_a_lost_gpus_stager_may_write_it)
{
    START_ANEW(.cpus = 1);
    heddle_data *x = vector(64, 0);
    OK(heddle_task_wait(fill(x, 5, gpu(0))));
    stagers_stand_still = true;
    OK(heddle_data_unregister_async(x, NULL, NULL));
    await_pending(0, LANE_STAGED_OUT);
    gpu_lose(gpu_at(0));
    EXPECT(HEDDLE_TIMEOUT, heddle_wait_all_for(runtime, A_WHILE));
}

static void kill_first(void)
{
    kill_gpu(0);
}

TEST(a_stop_tells_of_a_value_that_never_came_home)
{
    START_ANEW(.cpus = 1);
    OK(heddle_task_wait(fill(vector(64, 0), 5, gpu(0))));
    stall_lane(0, LANE_STAGED_OUT);
    soon(kill_first);
    EXPECT(HEDDLE_DEVICE_LOST, fixture_stop());
}

TEST(nothing_is_launched_behind_a_function_that_has_failed)
{
    START_ANEW(.cpus = 1);
    heddle_data *x = vector(64, 0);
    OK(heddle_task_wait(fill(x, 1, gpu(0))));
    for (int lane = 0; lane < COMPUTE_STREAMS; lane++)
        stall_lane(0, lane);
    launch_code = 9;
    add(x, 1, gpu(0));
    heddle_task *successor = look(x, gpu(0));
    EXPECT(HEDDLE_TIMEOUT, heddle_task_wait_for(successor, A_WHILE));
    resume_all();
    EXPECT(HEDDLE_CANCELLED, heddle_task_wait(successor));
    assert_int_equal(describe(gpu(0)).tasks, 2);
}

TEST(a_gpus_clock_is_set_when_its_first_event_has_happened)
{
    START_ANEW(.cpus = 1);
    stall_lane(0, 0);
    soon(resume_all);
    assert_true(timing_open(gpu_at(0)) && has_happened());
}

int test_losses(void)
{
    const struct CMUnitTest cases[] = {
        STALL_CASE(a_copy_whose_source_died_is_not_trusted_beside_a_good_neighbour),
        STALL_CASE(a_kernel_fails_if_the_source_of_its_input_died_meanwhile),
        STALL_CASE(a_home_waits_to_hear_that_the_source_lived),
        STALL_CASE(a_gpu_that_is_given_up_ends_no_task_while_it_still_runs),
        STALL_CASE(memory_is_not_given_back_while_a_lost_gpus_stager_may_write_it),
        STALL_CASE(a_stop_tells_of_a_value_that_never_came_home),
        STALL_CASE(nothing_is_launched_behind_a_function_that_has_failed),
        STALL_CASE(a_gpus_clock_is_set_when_its_first_event_has_happened),
    };
    return RUN_CASES("losses", cases);
}
