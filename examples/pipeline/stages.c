/* The stages on a CPU. */
#include "examples/pipeline/stages.h"

#include <string.h>

void encode(struct format format, const uint8_t *pixels, uint8_t *packet)
{
    uint32_t checksum = 0;
    for (size_t i = 0; i < pixel_count(format); i++) {
        packet[i] = (uint8_t)(pixels[i] - (i > 0 ? pixels[i - 1] : 0));
        checksum = checksum * 3 + packet[i];
    }
    memcpy(packet + pixel_count(format), &checksum, sizeof checksum);
}

bool decode(struct format format, const uint8_t *packet, uint8_t *pixels)
{
    uint32_t checksum = 0;
    uint8_t pixel = 0;
    for (size_t i = 0; i < pixel_count(format); i++) {
        checksum = checksum * 3 + packet[i];
        pixels[i] = pixel += packet[i];
    }
    return memcmp(packet + pixel_count(format), &checksum, sizeof checksum) == 0;
}

void blur(struct format format, const uint8_t *pixels, uint8_t *smooth)
{
    for (size_t i = 0; i < pixel_count(format); i++)
        smooth[i] = blurred(format, pixels, i);
}

void count(struct format format, const uint8_t *smooth, bin *histogram)
{
    for (size_t i = 0; i < pixel_count(format); i++)
        histogram[smooth[i]]++;
}
