/* An existing C++ and CUDA program, in which one step has become a task graph. It runs both ways, and compares them. */
#include "examples/common/example.h"
#include "examples/embedded/graph.hpp"

namespace
{

size_t rows = 4096, columns = 4096, block = 2048, steps = 200;

/* The program as it was, on the host; `graph` stands in for its second half unless it is null. */
std::vector<float> run_on_host(heddle::runtime *graph, int gpu)
{
    std::vector<float> values(rows * columns), peaks(columns);
    matrix field{values.data(), rows, columns, rows};
    double start = now();
    for (size_t step = 0; step < steps; step++) {
        stir(field);
        if (graph != nullptr) {
            normalise(*graph, gpu, nullptr, field, block);
            continue;
        }
        find_peaks({field.ptr, rows, columns, rows}, {peaks.data(), columns});
        divide({peaks.data(), columns}, field);
    }
    printf("%s: %.1f us a step\n", graph != nullptr ? "heddle" : "plain loops", (now() - start) * 1e6 / double(steps));
    return values;
}

/* The same on a card. Its memory and its stream last as long as the program. */
#ifdef HAVE_CUDA
std::vector<float> run_on_card(heddle::runtime *graph)
{
    std::vector<float> values(rows * columns);
    matrix field{nullptr, rows, columns, rows}, peaks{nullptr, columns};
    heddle_stream stream = nullptr;
    REQUIRE(cuda::create_stream(&stream));
    REQUIRE(cuda::allocate_zeroed(&field.ptr, values.size()));
    REQUIRE(cuda::allocate_zeroed(&peaks.ptr, columns));
    double start = 0;
    for (size_t step = 0; step < 2 * steps; step++) {
        if (step == steps) { /* The first half warms up. */
            REQUIRE(cuda::download(stream, values.data(), field.ptr, 1));
            start = now();
        }
        REQUIRE(cuda::stir(stream, field));
        if (graph != nullptr) {
            normalise(*graph, 0, stream, field, block);
            continue;
        }
        REQUIRE(cuda::find_peaks(stream, {field.ptr, rows, columns, rows}, peaks));
        REQUIRE(cuda::divide(stream, {peaks.ptr, columns}, field));
    }
    REQUIRE(cuda::download(stream, values.data(), field.ptr, 1));
    printf("%s: %.1f us a step\n", graph != nullptr ? "heddle" : "bare stream", (now() - start) * 1e6 / double(steps));
    REQUIRE(cuda::download(stream, values.data(), field.ptr, values.size()));
    return values;
}
#else
std::vector<float> run_on_card(heddle::runtime * /*graph*/)
{
    fail("this build has no CUDA kernels; set HEDDLE_GPUS=0");
}
#endif

std::vector<float> run(heddle::runtime &runtime, bool uses_graph)
{
    heddle_worker_info gpu{};
    bool has_gpu = heddle_worker_describe(heddle_worker_at(runtime.get(), HEDDLE_GPU, 0), &gpu) == HEDDLE_OK;
    heddle::runtime *graph = uses_graph ? &runtime : nullptr;
    return has_gpu && !gpu.is_virtual ? run_on_card(graph) : run_on_host(graph, has_gpu ? 0 : HEDDLE_HOST);
}

} // namespace

int main(int argc, char **argv)
try {
    const program_option options[] = {{"rows", &rows}, {"columns", &columns}, {"block", &block}, {"steps", &steps}, {}};
    parse_options(argc, argv, "[--rows N] [--columns N] [--block COLUMNS] [--steps N]", options, nullptr);
    require_memory("the field", 3.0 * double(rows) * double(columns) * sizeof(float));
    heddle::runtime runtime;
    std::vector<float> plain = run(runtime, false), tasks = run(runtime, true);
    runtime.wait_all();
    double error = 0;
    for (size_t i = 0; i < plain.size(); i++)
        error += std::fabs(plain[i] - tasks[i]);
    report_devices(runtime.get());
    report_error("mean difference", error / double(plain.size()), 1e-6);
} catch (const std::exception &exception) {
    fail("%s", exception.what());
}
