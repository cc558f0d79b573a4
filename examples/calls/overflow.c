/* A thousand tasks, each on a GPU if fewer than two are in flight there, and otherwise in this thread.
 * The kernel has only a CPU function, so set HEDDLE_MACHINE to see a virtual GPU take its share. */
#include "check.h"

#include <heddle/overflow.h>
#include <stdatomic.h>

static int square(heddle_job *job)
{
    double *number = *(double *const *)heddle_params(job);
    *number *= *number;
    return 0;
}

static void finished(heddle_status status, heddle_device way, void *succeeded)
{
    ((atomic_int *)succeeded)[way] += status == HEDDLE_OK;
}

int main(void)
{
    static double numbers[1000];
    static atomic_int succeeded[HEDDLE_GPU + 1];
    heddle_runtime *runtime;
    heddle_kernel *kernel;
    check(heddle_start(NULL, &runtime));
    check(heddle_kernel_create(runtime, &(heddle_kernel_desc){.name = "square", .cpu = square}, &kernel));

    heddle_overflow *overflow;
    check(heddle_overflow_create(runtime, &overflow));
    for (double *number = numbers; number < numbers + 1000; number++) {
        *number = 3;
        heddle_task_desc task = {.kernel = kernel, HEDDLE_PARAMS(number)};
        check(heddle_overflow_execute(overflow, &task, finished, succeeded));
    }
    check(heddle_wait_all(runtime));
    heddle_overflow_counters totals;
    check(heddle_overflow_counters_read(overflow, &totals));
    heddle_overflow_destroy(overflow);

    check(heddle_stop(runtime));
    printf("%d of %d tasks ran on a GPU: %.0f%%\n", succeeded[HEDDLE_GPU], (int)totals.tasks, 100 * totals.gpu_share);
    return succeeded[HEDDLE_CPU] + succeeded[HEDDLE_GPU] == 1000 && numbers[999] == 9 ? 0 : 1;
}
