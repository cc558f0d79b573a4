/* fit: the order of capability, and when a task waits. Simulated. */
#include "tests/sched/stage.h"

enum { INTEGRATED, HALF_A, HALF_B, TESLA };

static int place_alone(heddle_needs needs)
{
    struct role role = {.cpu = MS, .gpu = MS};
    PLAY(&role, stage_kernel((heddle_kernel_desc){.name = "needy", .needs = needs}, true));
    stage_wait();
    return role.ran_on;
}

static void open_old_box(const char *sched)
{
    OPEN(sched, .cpus = 1,
         .gpus = {[INTEGRATED] = {.sm = 11, .memory = 256 * MIB, .speed = 1},
                  [HALF_A] = {.sm = 13, .memory = 896 * MIB, .speed = 8},
                  [HALF_B] = {.sm = 13, .memory = 896 * MIB, .speed = 8},
                  [TESLA] = {.sm = 13, .memory = 4 * GIB, .speed = 8}});
}

TEST(a_task_takes_the_least_capable_device_that_meets_its_needs)
{
    const char *const names[] = {"fit", "least-capable-fit"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        open_old_box(names[i]);
        assert_int_equal(place_alone((heddle_needs){.sm = 10}), HEDDLE_HOST);
        assert_int_equal(place_alone((heddle_needs){.device = HEDDLE_GPU, .sm = 10}), INTEGRATED);
        assert_int_equal(place_alone((heddle_needs){.device = HEDDLE_GPU, .sm = 13, .memory = 800 * MIB}), HALF_A);
        assert_int_equal(place_alone((heddle_needs){.device = HEDDLE_GPU, .sm = 13, .memory = 2 * GIB}), TESLA);
        heddle_kernel *modern =
            stage_kernel((heddle_kernel_desc){.name = "modern", .needs = {.device = HEDDLE_GPU, .sm = 20}}, true);
        EXPECT(HEDDLE_NO_WORKER, heddle_submit(&(heddle_task_desc){.kernel = modern}, NULL));
        stage_close();
    }
}

TEST(capability_is_sm_version_then_memory_then_speed)
{
    OPEN("fit", .gpus = {{.sm = 90, .memory = GIB, .speed = 1},
                         {.sm = 80, .memory = 2 * GIB, .speed = 1},
                         {.sm = 80, .memory = GIB, .speed = 9},
                         {.sm = 80, .memory = GIB, .speed = 5}});
    struct role roles[2 * STAGE_GPUS];
    OK(heddle_simulate_idle(runtime, MS));
    for (int i = 0; i < 2 * STAGE_GPUS; i++) { /* A GPU has room for two. */
        roles[i] = (struct role){.gpu = MS};
        PLAY(&roles[i], known);
    }
    stage_close();
    for (int i = 0; i < 2 * STAGE_GPUS; i++)
        assert_int_equal(roles[i].ran_on, STAGE_GPUS - 1 - i / 2);
}

TEST(a_modest_task_waits_for_the_weak_device_while_the_strong_one_is_needed)
{
    enum { EACH = 10 };
    OPEN("fit", .gpus = {{.sm = 60, .memory = GIB}, {.sm = 90, .memory = GIB}});
    heddle_kernel *needy = stage_kernel((heddle_kernel_desc){.name = "needy", .needs.sm = 90}, true);
    struct role modest[EACH], demanding = {.gpu = 2 * MS};
    PLAY(&demanding, needy);
    PLAY(&demanding, needy);
    OK(heddle_simulate_idle(runtime, 0.1 * MS));
    for (int i = 0; i < EACH; i++) {
        modest[i] = (struct role){.gpu = MS};
        PLAY(&modest[i], known);
    }
    for (int i = 0; i < EACH; i++)
        PLAY(&demanding, needy);
    stage_close();
    for (int i = 0; i < EACH; i++)
        assert_int_equal(modest[i].ran_on, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_takes_the_least_capable_device_that_meets_its_needs),
        cmocka_unit_test(capability_is_sm_version_then_memory_then_speed),
        cmocka_unit_test(a_modest_task_waits_for_the_weak_device_while_the_strong_one_is_needed)};
    return cmocka_run_group_tests_name("fit", tests, NULL, NULL) != 0;
}
