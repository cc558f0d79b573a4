/* The program's own code, which knows nothing of Heddle but its view type: memory, a stream, and three kernels. */
#ifndef EXAMPLES_EMBEDDED_STEPS_HPP
#define EXAMPLES_EMBEDDED_STEPS_HPP

#include <heddle/heddle.hpp>

#include <cmath>

using matrix = heddle::view<float>;
using const_matrix = heddle::view<const float>;

HEDDLE_HOST_DEVICE inline float stirred(float value, size_t row, size_t column)
{
    return value + static_cast<float>((row * 7 + column * 3) % 11) / 64;
}

inline void stir(matrix field)
{
    for (size_t j = 0; j < field.columns; j++)
        for (size_t i = 0; i < field.rows; i++)
            field(i, j) = stirred(field(i, j), i, j);
}

/* The largest magnitude in each column. */
inline void find_peaks(const_matrix field, matrix peaks)
{
    for (size_t j = 0; j < field.columns; j++) {
        float peak = 0;
        for (size_t i = 0; i < field.rows; i++)
            peak = std::fabs(field(i, j)) > peak ? std::fabs(field(i, j)) : peak;
        peaks(j) = peak;
    }
}

inline void divide(const_matrix peaks, matrix field)
{
    for (size_t j = 0; j < field.columns; j++)
        for (size_t i = 0; i < field.rows; i++)
            field(i, j) /= peaks(j);
}

/* The same on a card. Each returns a CUDA error. */
namespace cuda
{
int stir(heddle_stream stream, matrix field);
int find_peaks(heddle_stream stream, const_matrix field, matrix peaks);
int divide(heddle_stream stream, const_matrix peaks, matrix field);

int create_stream(heddle_stream *stream);
int allocate_zeroed(float **memory, size_t count);
int download(heddle_stream stream, float *to, const float *from, size_t count); /* Waits for the stream. */
} // namespace cuda

#endif
