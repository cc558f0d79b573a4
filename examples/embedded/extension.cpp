/* The graph as a shared library, for between_torch.py. Each function returns NULL, or why it failed. */
#include "examples/embedded/graph.hpp"

#include <optional>

namespace
{

std::optional<heddle::runtime> runtime;

template <class Call>
const char *guarded(Call call) noexcept
try {
    call();
    return nullptr;
} catch (const std::exception &exception) {
    heddle_fail(1, "%s", exception.what());
    return heddle_error();
}

} // namespace

/* PyTorch has threads and an allocator of its own, so Heddle binds nothing and takes its memory from there. */
extern "C" const char *extension_start(const char *card, decltype(heddle_allocator::allocate) allocate,
                                       decltype(heddle_allocator::free) free)
{
    return guarded([&] {
        runtime.emplace(heddle_config{.cpus = HEDDLE_NONE,
                                      .gpu_list = card,
                                      .binding = HEDDLE_BIND_NONE,
                                      .allocator = {.allocate = allocate, .free = free}});
    });
}

/* A row-major tensor's rows are Heddle's columns. */
extern "C" const char *extension_normalise(float *tensor, size_t rows, size_t length, heddle_stream stream)
{
    return guarded([&] { normalise(runtime.value(), 0, stream, {tensor, length, rows, length}, 1024); });
}

extern "C" const char *extension_stop(uint64_t *bytes_copied)
{
    return guarded([&] {
        runtime.value().wait_all();
        for (auto [from, to] : {std::pair{HEDDLE_HOST, 0}, {0, HEDDLE_HOST}, {0, 0}}) {
            heddle_link_info link;
            heddle::check(heddle_link_describe(runtime->get(), from, to, &link));
            *bytes_copied += link.bytes;
        }
        runtime.reset();
    });
}
