/* The part of the program that is a task graph. */
#ifndef EXAMPLES_EMBEDDED_GRAPH_HPP
#define EXAMPLES_EMBEDDED_GRAPH_HPP

#include "examples/embedded/steps.hpp"

#include <algorithm>
#include <vector>

/* A step as a task's function, for CPUs and, in a build with CUDA, for cards. */
#ifdef HAVE_CUDA
#define ON_BOTH(step)                                                                                                  \
    heddle::both                                                                                                       \
    {                                                                                                                  \
        [](const_matrix in, matrix out) { step(in, out); },                                                            \
            [](heddle_stream own, const_matrix in, matrix out) { return cuda::step(own, in, out); }                    \
    }
#else
#define ON_BOTH(step) [](const_matrix in, matrix out) { step(in, out); }
#endif

/* Scales each column of the program's memory to a peak of 1, in place, in order with its stream, and with no wait for
 * the device. `gpu` is whose memory it is. */
inline void normalise(heddle::runtime &runtime, int gpu, heddle_stream stream, matrix memory, size_t block)
{
    auto field = runtime.lend(memory, gpu);
    heddle::hand_in(stream, field.read_write());
    std::vector<heddle::data<float>> parts;
    for (size_t j = 0; j < memory.columns; j += block) {
        size_t width = std::min(block, memory.columns - j);
        auto &columns = parts.emplace_back(field.part(0, j, memory.rows, width));
        auto peaks = runtime.temporary<float>(width);
        runtime.submit("peaks", ON_BOTH(find_peaks), columns.read(), peaks.write());
        runtime.submit("divide", ON_BOTH(divide), peaks.read(), columns.read_write());
    }
    heddle::hand_out(stream, field.read_write());
    if (gpu != HEDDLE_HOST)
        field.unregister_async();
}

#endif
