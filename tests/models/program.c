/* Usage: models_program KERNEL TASKS. A program to calibrate: so many tasks of each of two shapes on every worker. */
#include "spin.h"

#include <stdlib.h>

static void check(heddle_status status)
{
    if (status == HEDDLE_OK)
        return;
    fprintf(stderr, "%s\n", heddle_error());
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    heddle_runtime *runtime;
    heddle_kernel *kernel;
    check(heddle_start(NULL, &runtime));
    check(heddle_kernel_create(runtime, &(heddle_kernel_desc){.name = argv[1], .cpu = spin}, &kernel));
    for (size_t rows = 100; rows <= 400; rows *= 4) {
        heddle_data *data;
        check(heddle_data_temporary(runtime, &(heddle_view){.rows = rows, .element_size = 8}, &data));
        double seconds = (double)rows * 2e-6;
        heddle_task_desc task = {.kernel = kernel, HEDDLE_ARGS({data, HEDDLE_WRITE}), HEDDLE_PARAMS(seconds)};
        for (int worker = 0; (task.worker = heddle_worker_at(runtime, HEDDLE_ANY, worker)); worker++) {
            for (long i = strtol(argv[2], NULL, 10); i > 0; i--) {
                check(heddle_submit(&task, NULL));
                check(heddle_wait_all(runtime));
            }
        }
    }
    check(heddle_stop(runtime));
    puts("done");
    return 0;
}
