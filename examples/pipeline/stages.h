/* What is done to a square frame of bytes, with no Heddle in it. */
#ifndef EXAMPLES_PIPELINE_STAGES_H
#define EXAMPLES_PIPELINE_STAGES_H

#include <heddle/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC__
#define ON_EITHER static inline __host__ __device__
#else
#define ON_EITHER static inline
#endif

enum { BINS = 256, CHECKSUM_BYTES = sizeof(uint32_t) };

/* Before a packet, so that its bytes do not have the low address bits of the pixels just written, which stalls a core.
 */
enum { GAP = 2048 };

typedef unsigned long long bin; /* What CUDA can add to atomically. */

struct format {
    size_t side, radius; /* Of a frame, and of the blur. */
};

/** The mean of the square around a pixel, as far as the frame goes. */
ON_EITHER uint8_t blurred(struct format format, const uint8_t *pixels, size_t index)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a frame that has a pixel has a side.
    int side = (int)format.side, radius = (int)format.radius, x = (int)index % side, y = (int)index / side;
    int left = x > radius ? x - radius : 0, right = x + radius < side ? x + radius + 1 : side;
    int top = y > radius ? y - radius : 0, bottom = y + radius < side ? y + radius + 1 : side;
    unsigned sum = 0;
    for (int j = top; j < bottom; j++)
        for (int i = left; i < right; i++)
            sum += pixels[i + j * side];
    return (uint8_t)(sum / (unsigned)((right - left) * (bottom - top)));
}

static inline size_t pixel_count(struct format format)
{
    return format.side * format.side;
}

/** A packet is each pixel's difference from the last, and then a checksum. Decoding says whether that matches. */
void encode(struct format format, const uint8_t *pixels, uint8_t *packet);
bool decode(struct format format, const uint8_t *packet, uint8_t *pixels);

void blur(struct format format, const uint8_t *pixels, uint8_t *smooth);
void count(struct format format, const uint8_t *smooth, bin *histogram);

/** Each returns a CUDA error. */
int blur_on_stream(heddle_stream stream, struct format format, const uint8_t *pixels, uint8_t *smooth);
int count_on_stream(heddle_stream stream, struct format format, const uint8_t *smooth, bin *histogram);

#ifdef __cplusplus
}
#endif

#endif
