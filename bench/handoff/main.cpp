/* What a hand-off adds to a program's stream: two kernels in turn on one stream, beside the same with the second on
 * another stream, and as a task. Long kernels show the cost to the device, and short ones the cost to the host. */
#include "bench/figures.h"
#include "examples/common/example.h"
#include "examples/embedded/steps.hpp"

#include <algorithm>
#include <cuda_runtime.h>
#include <vector>

namespace
{

constexpr int rounds = 1000, repeats = 7;

/* The median of the repeats, in microseconds a round. */
template <class Second>
double time_rounds(heddle_stream stream, matrix field, Second second)
{
    std::vector<double> times;
    for (int repeat = 0; repeat < repeats; repeat++) {
        double start = now();
        for (int round = 0; round < rounds; round++) {
            REQUIRE(cuda::stir(stream, field));
            second();
        }
        REQUIRE(cudaStreamSynchronize(stream));
        times.push_back((now() - start) * 1e6 / rounds);
    }
    std::sort(times.begin(), times.end());
    return times[repeats / 2];
}

void compare(heddle::runtime &runtime, size_t rows, size_t columns)
{
    matrix field{nullptr, rows, columns, rows};
    heddle_stream stream = nullptr, side = nullptr;
    cudaEvent_t event = nullptr;
    REQUIRE(cuda::create_stream(&stream) | cuda::create_stream(&side) |
            cuda::allocate_zeroed(&field.ptr, rows * columns));
    REQUIRE(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));

    double bare = time_rounds(stream, field, [&] { REQUIRE(cuda::stir(stream, field)); });
    double forked = time_rounds(stream, field, [&] {
        REQUIRE(cudaEventRecord(event, stream) || cudaStreamWaitEvent(side, event) || cuda::stir(side, field) ||
                cudaEventRecord(event, side) || cudaStreamWaitEvent(stream, event));
    });
    auto data = runtime.lend(field, 0);
    double handed = time_rounds(stream, field, [&] {
        heddle::hand_in(stream, data.read_write());
        runtime.submit(
            "stir", [](heddle_stream own, matrix lent) { return cuda::stir(own, lent); }, data.read_write());
        heddle::hand_out(stream, data.read_write());
    });
    runtime.wait_all();

    float second[2];
    REQUIRE(cuda::download(stream, second, field.ptr, 2));
    if (second[1] != 3 * 2 * rounds * repeats * stirred(0, 1, 0))
        fail("the sum is wrong: %g", double(second[1]));
    auto elements = double(rows * columns);
    report_point("us a round", bare, elements, "one stream");
    report_point("us a round", forked, elements, "two streams");
    report_point("us a round", handed, elements, "heddle");
}

} // namespace

int main()
try {
    heddle::runtime runtime;
    heddle_worker_info gpu{};
    if (heddle_worker_describe(heddle_worker_at(runtime.get(), HEDDLE_GPU, 0), &gpu) != HEDDLE_OK || gpu.is_virtual)
        return SKIPPED;
    compare(runtime, 4096, 4096);
    compare(runtime, 4096, 1024);
    compare(runtime, 256, 1);
} catch (const std::exception &exception) {
    fail("%s", exception.what());
}
