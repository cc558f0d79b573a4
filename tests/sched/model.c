/* model: what it counts, what it finds out, and what it repairs. Simulated. */
#include "tests/sched/stage.h"

#include <heddle/cuda.h>

static void play_many(struct role *role, heddle_kernel *kernel, int count)
{
    for (int i = 0; i < count; i++)
        PLAY(role, kernel);
}

static void play_chain(struct role *role, heddle_kernel *kernel, heddle_data *data, int count)
{
    for (int i = 0; i < count; i++)
        PLAY(role, kernel, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}));
}

static heddle_data *teach_cpu(struct role *role)
{
    heddle_data *data = stage_data(KIB);
    for (int i = 0; i < 8; i++)
        PLAY(role, unknown, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}), .device = HEDDLE_CPU);
    stage_wait();
    return data;
}

static uint64_t tasks_on_gpu(int gpu)
{
    return describe(heddle_worker_at(runtime, HEDDLE_GPU, gpu)).tasks;
}

/* ---- The earliest finish ---- */

TEST(a_task_goes_to_the_device_that_suits_it)
{
    OPEN("model", 2, {GPU_OF_SPEED(100)});
    struct role dense = {.cpu = 50 * MS, .gpu = MS}, branchy = {.cpu = MS, .gpu = 5 * MS};
    PLAY(&dense, known);
    stage_wait();
    PLAY(&branchy, known);
    stage_close();
    assert_int_equal(dense.ran_on, 0);
    assert_int_equal(branchy.ran_on, HEDDLE_HOST);
}

TEST(queued_work_counts)
{
    OPEN("model", 4, {GPU_OF_SPEED(4)});
    struct role role = {.cpu = 4 * MS, .gpu = MS};
    play_many(&role, known, 400);
    EXPECT_BELOW(stage_close(), 1.05 * 200 * MS); /* The four cores are worth the GPU. */
}

TEST(copies_count)
{
    OPEN("model", 1, {GPU_OF_SPEED(10), GPU_OF_SPEED(10)});
    heddle_data *at_home = stage_data(GIB), *away = stage_data(GIB);
    struct role mover = {.gpu = MS}, near_home = {.cpu = 5 * MS, .gpu = MS}, near_away = near_home;
    PLAY(&mover, known, HEDDLE_ARGS({away, HEDDLE_WRITE}), .worker = heddle_worker_at(runtime, HEDDLE_GPU, 1));
    stage_wait();
    PLAY(&near_home, known, HEDDLE_ARGS({at_home, HEDDLE_READ}));
    PLAY(&near_away, known, HEDDLE_ARGS({away, HEDDLE_READ}));
    stage_close();
    assert_int_equal(near_home.ran_on, HEDDLE_HOST);
    assert_int_equal(near_away.ran_on, 1);
}

TEST(a_chain_moves_its_data_once_to_a_faster_device)
{
    OPEN("model", 4, {GPU_OF_SPEED(8)});
    struct role role = {.cpu = 6 * MS, .gpu = MS};
    play_chain(&role, known, stage_data(128 * MIB), 100);
    EXPECT_BELOW(stage_close(), 115 * MS);
}

TEST(a_priority_goes_before_the_queue_and_the_critical_path)
{
    OPEN("model", 2, {GPU_OF_SPEED(5)});
    struct role bulk = {.cpu = 5 * MS, .gpu = MS}, urgent = bulk;
    play_many(&bulk, known, 200);
    play_chain(&bulk, known, stage_data(KIB), 50);
    PLAY(&urgent, known, .priority = 1);
    stage_close();
    EXPECT_BELOW(urgent.started, 10 * MS);
}

/* ---- The critical path ---- */

static double chain_after_bulk(const char *sched)
{
    OPEN(sched, 4);
    struct role role = {.cpu = MS};
    play_many(&role, known, 300);
    play_chain(&role, known, stage_data(KIB), 100);
    return stage_close();
}

TEST(the_critical_path_goes_first_without_priorities)
{
    EXPECT_BELOW(chain_after_bulk("model"), 105 * MS);
    EXPECT_BELOW(150 * MS, chain_after_bulk("eager"));
}

static int turn_of_a_late_chain(int cpus, double seconds)
{
    OPEN("model", cpus, {{.memory = cpus ? 0 : GIB}});
    struct role loose = {.cpu = seconds, .gpu = seconds}, head = loose;
    heddle_data *data = stage_data(KIB);
    play_many(&loose, known, 400);
    play_chain(&head, known, data, 1);
    play_chain(&loose, known, data, 100);
    stage_close();
    return head.turn;
}

TEST(short_tasks_for_one_device_alone_are_not_worth_ordering)
{
    assert_in_range(turn_of_a_late_chain(2, MS), 1, 50);
    assert_in_range(turn_of_a_late_chain(2, 0.03 * MS), 400, 402);
    assert_in_range(turn_of_a_late_chain(0, MS), 1, 100);
    assert_in_range(turn_of_a_late_chain(0, 0.03 * MS), 400, 402);
}

TEST(a_task_that_was_fetched_for_before_a_new_plan_is_not_starved)
{
    OPEN("model", .gpus = {GPU_OF_SPEED(10)});
    struct role first = {.gpu = MS}, later = first;
    play_many(&later, known, 4); /* As many as are issued at once. */
    OK(heddle_simulate_idle(runtime, 0.1 * MS));
    PLAY(&first, known);
    OK(heddle_simulate_idle(runtime, 0.1 * MS));
    play_chain(&later, known, stage_data(KIB), 200);
    play_many(&later, known, 200);
    stage_close();
    EXPECT_BELOW(first.started, 20 * MS);
}

static uint64_t bytes_for_blocked_sweeps(const char *sched)
{
    enum { BLOCKS = 64, STEPS = 16 };
    OPEN(sched, .gpus = {{.memory = 16 * MIB}});
    struct role role = {.gpu = MS};
    for (int block = 0; block < BLOCKS; block++)
        play_chain(&role, known, stage_data(MIB), STEPS);
    stage_wait();
    uint64_t bytes = describe_link(runtime, HEDDLE_HOST, 0).bytes;
    stage_close();
    return bytes;
}

/* Level by level, each block would come 16 times. */
TEST(data_that_does_not_fit_keeps_the_order_of_submission)
{
    assert_in_range(bytes_for_blocked_sweeps("model"), 64 * MIB, 3 * bytes_for_blocked_sweeps("eager") / 2);
}

/* ---- Batches ---- */

static double batched_waves(const char *sched, int cpus, int gpus)
{
    OPEN(sched, cpus, {GPU_OF_SPEED(10), {.memory = (size_t)(gpus - 1) * GIB, .speed = 10}});
    heddle_kernel *batched = stage_kernel((heddle_kernel_desc){.name = "batched", .cpu_batch = never_runs}, true);
    heddle_data *data = stage_data(KIB);
    struct role pivot = {.cpu = 0.5 * MS, .gpu = 0.1 * MS}, member = {.cpu = 0.2 * MS, .gpu = 0.01 * MS};
    for (int wave = 0; wave < 20; wave++) {
        for (int i = 0; i < 200; i++)
            PLAY(&member, batched, HEDDLE_ARGS({data, HEDDLE_READ}));
        PLAY(&pivot, known, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}));
    }
    double seconds = stage_wait();
    assert_in_range(tasks_on(HEDDLE_CPU), 0, gpus == 1 ? 0 : 20);
    stage_close();
    return seconds;
}

TEST(batched_tasks_stay_on_the_gpus)
{
    EXPECT_BELOW(batched_waves("model", 14, 1), 1.01 * batched_waves("eager", 0, 1));
    EXPECT_BELOW(batched_waves("model", 14, 2), batched_waves("model", 14, 1));
}

TEST(batched_tasks_that_the_cores_do_faster_leave_the_gpu)
{
    OPEN("model", 14, {GPU_OF_SPEED(10)});
    heddle_kernel *batched = stage_kernel((heddle_kernel_desc){.name = "batched", .cpu_batch = never_runs}, false);
    struct role role = {.cpu = 0.02 * MS, .gpu = 0.01 * MS};
    play_many(&role, batched, 14000);
    EXPECT_BELOW(stage_close(), 1.05 * 20 * MS);
}

TEST(a_tiny_task_between_batches_stays_with_their_data)
{
    enum { BLOCKS = 16, ROUNDS = 200 };
    OPEN("model", 14, {GPU_OF_SPEED(100)});
    heddle_kernel *batched = stage_kernel((heddle_kernel_desc){.name = "batched", .cpu_batch = never_runs}, true);
    struct role block = {.cpu = 0.5 * MS, .gpu = 0.002 * MS}, scalar = {.cpu = 0.0001 * MS, .gpu = 0.002 * MS};
    heddle_data *factor = stage_data(8), *sum = stage_data(8), *flag = stage_data(4), *blocks[BLOCKS];
    OK(heddle_data_set_reduction(sum, known, known));
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = stage_data(MIB);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BLOCKS; i++)
            PLAY(&block, batched, HEDDLE_ARGS({factor, HEDDLE_READ}, {blocks[i], HEDDLE_READ_WRITE}));
        for (int i = 0; i < BLOCKS / 2; i++)
            PLAY(&block, known, HEDDLE_ARGS({blocks[i], HEDDLE_READ}, {sum, HEDDLE_REDUCE}));
        PLAY(&scalar, known, HEDDLE_ARGS({sum, HEDDLE_READ}, {factor, HEDDLE_READ_WRITE}, {flag, HEDDLE_WRITE}));
        OK(heddle_data_acquire(flag, HEDDLE_READ_WRITE));
        OK(heddle_data_release(flag));
    }
    assert_int_equal(tasks_on(HEDDLE_CPU), 0);
    stage_close();
}

/* ---- Every scarce thing is a queue ---- */

static double forks_and_joins(const char *sched, size_t gpu_memory)
{
    enum { LEAVES = 64 };
    OPEN(sched, 16, {{.memory = gpu_memory, .speed = 100}, {.memory = gpu_memory, .speed = 100}});
    heddle_kernel *joining = stage_kernel((heddle_kernel_desc){.name = "join"}, false);
    struct role leaf = {.cpu = 0.005 * MS, .gpu = 0.003 * MS}, join = {.cpu = 0.01 * MS, .gpu = 0.005 * MS};
    heddle_access all[1 + LEAVES];
    for (int i = 0; i <= LEAVES; i++)
        all[i] = (heddle_access){stage_data(4 * KIB), i ? HEDDLE_READ : HEDDLE_READ_WRITE};
    for (int round = 0; round < 50; round++) {
        for (int i = 1; i <= LEAVES; i++)
            PLAY(&leaf, unknown, HEDDLE_ARGS({all[0].data, HEDDLE_READ}, {all[i].data, HEDDLE_READ_WRITE}));
        PLAY(&join, joining, .args = all, .arg_count = LENGTH(all));
    }
    return stage_close();
}

TEST(tasks_shorter_than_a_round_trip_stay_on_the_cores_from_the_first_run)
{
    EXPECT_BELOW(forks_and_joins("model", GIB), 1.1 * forks_and_joins("eager", 0));
}

TEST(a_spell_of_tasks_for_the_cores_takes_no_long_one_along_nor_one_whose_data_is_on_a_gpu)
{
    OPEN("model", 14, {GPU_OF_SPEED(100)});
    struct role brief = {.cpu = 0.005 * MS, .gpu = 0.01 * MS}, far = brief, heavy = {.cpu = 100 * MS, .gpu = MS};
    heddle_data *data = stage_data(GIB);
    PLAY(&heavy, known, HEDDLE_ARGS({data, HEDDLE_READ_WRITE}), .device = HEDDLE_GPU);
    stage_wait();
    play_many(&brief, known, 200);
    play_chain(&far, known, data, 1);
    play_many(&brief, known, 200);
    PLAY(&heavy, known);
    stage_wait();
    assert_true(far.ran_on == 0 && heavy.ran_on == 0 && tasks_on_gpu(0) == 3);
    stage_close();
}

static double stream_of_filters(int cpus)
{
    OPEN("model", cpus, {GPU_OF_SPEED(100)});
    struct role role = {.cpu = 2 * MS, .gpu = 0.03 * MS};
    for (int chunk = 0; chunk < 200; chunk++) {
        heddle_data *data = stage_data(16 * MIB);
        play_chain(&role, known, data, 3);
        OK(heddle_data_unregister_async(data, NULL, NULL));
    }
    return stage_close();
}

/* The link takes 78 ms for the chunks each way, and the cores 75 for the work. */
TEST(copies_in_and_out_overlap_and_the_cores_take_what_the_link_cannot)
{
    EXPECT_BELOW(stream_of_filters(0), 1.1 * 78 * MS);
    EXPECT_BELOW(stream_of_filters(16), 1.25 * 38 * MS);
}

TEST(the_cores_get_the_work_that_gains_least_from_a_gpu)
{
    OPEN("model", 8, {GPU_OF_SPEED(50)});
    struct role dense = {.cpu = 50 * MS, .gpu = MS}, branchy = {.cpu = 8 * MS, .gpu = MS};
    for (int i = 0; i < 500; i++) {
        PLAY(&dense, known);
        PLAY(&branchy, known);
    }
    EXPECT_BELOW(stage_close(), 1.15 * 500 * MS); /* Taking tasks as they come would need 780. */
}

static double commuting_pairs(int cpus)
{
    enum { BLOCKS = 24 };
    OPEN("model", cpus, {GPU_OF_SPEED(80)});
    struct role role = {.cpu = 12 * MS, .gpu = 0.15 * MS};
    heddle_data *sums[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        sums[i] = stage_data(128 * KIB);
    for (int i = 0; i < 4 * BLOCKS; i++)
        for (int j = 0; j < i % BLOCKS; j++)
            PLAY(&role, known, HEDDLE_ARGS({sums[i % BLOCKS], HEDDLE_COMMUTE}, {sums[j], HEDDLE_COMMUTE}));
    return stage_close();
}

TEST(slow_cores_do_not_hold_up_the_tasks_that_commute_with_theirs)
{
    EXPECT_BELOW(commuting_pairs(20), 1.05 * commuting_pairs(0));
}

/* ---- Setting up ---- */

static int never_creates(heddle_stream stream, void *context, void **state)
{
    (void)stream, (void)context, (void)state;
    return 1;
}

/* Each takes 10 ms on one of the four cores, and the library's handles take 130. */
static double library_calls(int count, bool is_known, uint64_t *on_gpu)
{
    static const heddle_cuda_state handles = {.create = never_creates};
    OPEN("model", 4, {GPU_OF_SPEED(100)});
    heddle_kernel *kernel = stage_kernel((heddle_kernel_desc){.name = "library", .cuda_state = &handles}, is_known);
    struct role role = {.cpu = 10 * MS, .gpu = 0.1 * MS};
    play_many(&role, kernel, count);
    double seconds = stage_wait();
    *on_gpu = tasks_on_gpu(0);
    stage_close();
    return seconds;
}

TEST(a_gpu_makes_library_handles_only_for_enough_work)
{
    for (int is_known = 0; is_known < 2; is_known++) {
        uint64_t on_gpu;
        EXPECT_BELOW(library_calls(16, is_known, &on_gpu), 1.02 * 40 * MS);
        assert_int_equal(on_gpu, 0);
        double seconds = library_calls(1000, is_known, &on_gpu);
        EXPECT_BELOW(130 * MS, seconds);
        EXPECT_BELOW(seconds, 1.1 * (130 + 100) * MS);
    }
}

TEST(cores_do_not_start_large_library_calls_of_unknown_length_meanwhile)
{
    static const heddle_cuda_state handles = {.create = never_creates};
    OPEN("model", 14, {GPU_OF_SPEED(400)});
    heddle_kernel *kernel = stage_kernel((heddle_kernel_desc){.name = "library", .cuda_state = &handles}, false);
    struct role role = {.cpu = 1000 * MS, .gpu = 1 * MS};
    heddle_data *input = stage_data(100 << 20);
    for (int i = 0; i < 100; i++)
        PLAY(&role, kernel, HEDDLE_ARGS({input, HEDDLE_READ}));
    EXPECT_BELOW(stage_close(), 1.1 * (130 + 100) * MS);
}

/* ---- Repairs ---- */

TEST(an_idle_device_takes_work_from_one_that_is_slower_than_predicted)
{
    OPEN("model", .gpus = {GPU_OF_SPEED(10), GPU_OF_SPEED(10)});
    struct role role = {.gpu = MS, .slow_gpu = 1, .slowdown = 10};
    play_many(&role, known, 1100);
    EXPECT_BELOW(stage_close(), 1100 * MS); /* Half each would take 5.5 s, and the best split 1 s. */
}

TEST(idle_cpus_take_work_from_behind_a_stuck_task)
{
    OPEN("model", 1, {GPU_OF_SPEED(5)});
    struct role stuck = {.cpu = 1, .gpu = MS, .slow_gpu = 1, .slowdown = 1000}, rest = {.cpu = 5 * MS, .gpu = MS};
    PLAY(&stuck, known);
    play_many(&rest, known, 100);
    stage_wait();
    assert_in_range(tasks_on_gpu(0), 1, 10); /* Those that it had begun on. */
    stage_close();
}

/* ---- Exploring ---- */

TEST(a_first_run_finds_out_that_the_cpus_are_faster)
{
    OPEN("model", 4, {GPU_OF_SPEED(20)});
    struct role role = {.cpu = MS, .gpu = 2 * MS};
    play_many(&role, unknown, 1800);
    EXPECT_BELOW(stage_close(), 1.15 * 400 * MS);
}

TEST(a_gpu_gets_few_tasks_of_unknown_length_at_once)
{
    OPEN("model", 16, {GPU_OF_SPEED(20)});
    struct role role = {.cpu = MS, .gpu = 20 * MS};
    for (int i = 0; i < 1600; i++)
        PLAY(&role, unknown, HEDDLE_ARGS({stage_data(MIB), HEDDLE_READ}));
    stage_wait();
    assert_in_range(tasks_on_gpu(0), 2, 10);
    stage_close();
}

TEST(a_chain_that_is_faster_on_a_cpu_gets_there)
{
    OPEN("model", 1, {GPU_OF_SPEED(20)});
    struct role role = {.cpu = 0.1 * MS, .gpu = MS};
    play_chain(&role, unknown, stage_data(KIB), 10000);
    EXPECT_BELOW(stage_close(), 0.11 * 10000 * MS);
}

TEST(a_first_run_tries_no_device_that_it_cannot_afford)
{
    OPEN("model", 14, {GPU_OF_SPEED(400)});
    struct role role = {.cpu = 400 * MS, .gpu = MS};
    play_many(&role, unknown, 200);
    EXPECT_BELOW(stage_close(), 1.02 * 200 * MS);
}

TEST(a_tiny_kernel_on_much_data_is_not_taken_to_be_tiny_on_a_core)
{
    OPEN("model", 14, {GPU_OF_SPEED(400)});
    struct role role = {.cpu = 2 * MS, .gpu = 0.002 * MS};
    play_chain(&role, unknown, stage_data(4 * MIB), 800);
    stage_wait();
    assert_int_equal(tasks_on(HEDDLE_CPU), 0);
    stage_close();
}

TEST(retrying_a_slow_device_costs_a_small_share)
{
    OPEN("model", 1, {GPU_OF_SPEED(50)});
    struct role role = {.cpu = MS, .gpu = 20 * MS};
    heddle_data *data = teach_cpu(&role);
    for (int i = 0; i < 10000; i++) {
        play_chain(&role, unknown, data, 1);
        stage_wait();
    }
    assert_in_range(tasks_on_gpu(0), 6, 20); /* Four to learn, and then 2% of 10 s. */
    stage_close();
}

TEST(bad_timings_do_not_shun_a_gpu_for_good)
{
    OPEN("model", 1, {GPU_OF_SPEED(10)});
    struct role role = {.cpu = MS, .gpu = 0.1 * MS, .slow_gpu = 1};
    heddle_data *data = teach_cpu(&role);
    for (int i = 0; i < 5000; i++) {
        role.slowdown = tasks_on_gpu(0) < 4 ? 100 : 1; /* Enough of them to be believed. */
        play_chain(&role, unknown, data, 1);
        stage_wait();
    }
    assert_in_range(tasks_on_gpu(0), 3500, 4900);
    stage_close();
}

/* ---- Size ---- */

/* The graph has 1.6e9 edges, and more tasks than the horizon. */
TEST(many_readers_before_many_commuting_tasks_take_linear_time)
{
    enum { EACH = 40000 };
    OPEN("model", 2, {GPU_OF_SPEED(2)});
    heddle_data *data = stage_data(KIB);
    struct role first = {.cpu = 1, .gpu = 1}, rest = {.cpu = 0.1 * MS, .gpu = 0.1 * MS};
    PLAY(&first, known, HEDDLE_ARGS({data, HEDDLE_WRITE}));
    for (int i = 0; i < 2 * EACH; i++)
        PLAY(&rest, known, HEDDLE_ARGS({data, i < EACH ? HEDDLE_READ : HEDDLE_COMMUTE}));
    stage_close();
    assert_int_equal(rest.turn, 1 + 2 * EACH);
}

TEST(while_a_gpu_is_long_in_answering_no_core_gets_such_a_task)
{
    static struct role roles[64];
    OPEN("model", 14, {GPU_OF_SPEED(400)});
    for (size_t i = 0; i < LENGTH(roles); i++) {
        roles[i] = (struct role){.cpu = 80, .gpu = 0.2};
        PLAY(&roles[i], unknown, HEDDLE_ARGS({stage_data(GIB / 2), HEDDLE_READ_WRITE}));
    }
    EXPECT_BELOW(stage_close(), 1.1 * 64 * 0.2);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_a_gpu_is_long_in_answering_no_core_gets_such_a_task),
        cmocka_unit_test(a_task_goes_to_the_device_that_suits_it),
        cmocka_unit_test(queued_work_counts),
        cmocka_unit_test(copies_count),
        cmocka_unit_test(a_chain_moves_its_data_once_to_a_faster_device),
        cmocka_unit_test(a_priority_goes_before_the_queue_and_the_critical_path),
        cmocka_unit_test(the_critical_path_goes_first_without_priorities),
        cmocka_unit_test(short_tasks_for_one_device_alone_are_not_worth_ordering),
        cmocka_unit_test(a_task_that_was_fetched_for_before_a_new_plan_is_not_starved),
        cmocka_unit_test(data_that_does_not_fit_keeps_the_order_of_submission),
        cmocka_unit_test(a_tiny_task_between_batches_stays_with_their_data),
        cmocka_unit_test(batched_tasks_stay_on_the_gpus),
        cmocka_unit_test(batched_tasks_that_the_cores_do_faster_leave_the_gpu),
        cmocka_unit_test(tasks_shorter_than_a_round_trip_stay_on_the_cores_from_the_first_run),
        cmocka_unit_test(copies_in_and_out_overlap_and_the_cores_take_what_the_link_cannot),
        cmocka_unit_test(the_cores_get_the_work_that_gains_least_from_a_gpu),
        cmocka_unit_test(slow_cores_do_not_hold_up_the_tasks_that_commute_with_theirs),
        cmocka_unit_test(a_gpu_makes_library_handles_only_for_enough_work),
        cmocka_unit_test(cores_do_not_start_large_library_calls_of_unknown_length_meanwhile),
        cmocka_unit_test(an_idle_device_takes_work_from_one_that_is_slower_than_predicted),
        cmocka_unit_test(idle_cpus_take_work_from_behind_a_stuck_task),
        cmocka_unit_test(a_first_run_finds_out_that_the_cpus_are_faster),
        cmocka_unit_test(a_gpu_gets_few_tasks_of_unknown_length_at_once),
        cmocka_unit_test(a_chain_that_is_faster_on_a_cpu_gets_there),
        cmocka_unit_test(a_first_run_tries_no_device_that_it_cannot_afford),
        cmocka_unit_test(a_tiny_kernel_on_much_data_is_not_taken_to_be_tiny_on_a_core),
        cmocka_unit_test(a_spell_of_tasks_for_the_cores_takes_no_long_one_along_nor_one_whose_data_is_on_a_gpu),
        cmocka_unit_test(retrying_a_slow_device_costs_a_small_share),
        cmocka_unit_test(bad_timings_do_not_shun_a_gpu_for_good),
        cmocka_unit_test(many_readers_before_many_commuting_tasks_take_linear_time),
    };
    return cmocka_run_group_tests_name("model", tests, NULL, NULL) != 0;
}
