/* One program against the API in C++17, which the host's compiler and nvcc both build. */
#ifndef TESTS_LANGUAGES_PROGRAM_H
#define TESTS_LANGUAGES_PROGRAM_H

#include <heddle/cuda.h>
#include <heddle/heddle.h>
#include <heddle/sched.h>

#include <cstdlib>
#include <vector>

inline void check(heddle_status status)
{
    if (status == HEDDLE_OK)
        return;
    fprintf(stderr, "%s: %s\n", heddle_status_name(status), heddle_error());
    exit(EXIT_FAILURE);
}

inline int axpy_on_cpu(heddle_job *job)
{
    const auto *x = static_cast<const int *>(heddle_arg(job, 0)->ptr);
    auto *y = static_cast<int *>(heddle_arg(job, 1)->ptr);
    for (size_t i = 0; i < heddle_arg(job, 1)->rows; i++)
        y[i] += *static_cast<const int *>(heddle_params(job)) * x[i];
    return 0;
}

/* Runs y += 3x twice, on a GPU if there is a CUDA function, and returns an exit status. */
inline int run_program(heddle_function axpy_on_card)
{
    heddle_config config = {};
    config.cpus = 1;
    config.gpus = axpy_on_card != nullptr ? 1 : HEDDLE_NONE;
    config.models = HEDDLE_MODELS_PRIVATE;
    heddle_runtime *runtime = nullptr;
    check(heddle_start(&config, &runtime));

    heddle_kernel_desc axpy = {};
    axpy.name = "axpy";
    axpy.cpu = axpy_on_cpu;
    axpy.cuda = axpy_on_card;
    heddle_kernel *kernel = nullptr;
    check(heddle_kernel_create(runtime, &axpy, &kernel));

    std::vector<int> xs(100, 2), ys(100, 1);
    const heddle_view x_view = {xs.data(), xs.size(), 1, 0, sizeof(int)};
    const heddle_view y_view = {ys.data(), ys.size(), 1, 0, sizeof(int)};
    heddle_data *x = nullptr, *y = nullptr;
    check(heddle_data_register(runtime, &x_view, &x));
    check(heddle_data_register(runtime, &y_view, &y));

    /* The descriptor outlives the statement that made it, and so must its list of arguments. */
    const int alpha = 3;
    const heddle_task_desc task = {.kernel = kernel,
                                   HEDDLE_ARGS({x, HEDDLE_READ}, {y, HEDDLE_READ_WRITE}),
                                   HEDDLE_PARAMS(alpha),
                                   .device = axpy_on_card != nullptr ? HEDDLE_GPU : HEDDLE_CPU};
    check(heddle_submit(&task, nullptr));
    check(heddle_submit(&task, nullptr));
    check(heddle_stop(runtime));
    bool is_right = ys == std::vector<int>(100, 13);
    puts(is_right ? "ok" : "wrong values");
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
