/* A lane on its own thread's core. */
#include "bench/pipeline/lane.h"
#include "examples/common/program.h"

#include <stdlib.h>
#include <string.h>

static struct lane open_lane(struct format format)
{
    uint8_t *memory = allocate(2, pixel_count(format));
    return (struct lane){
        .pixels = memory, .smooth = memory + pixel_count(format), .histogram = allocate(BINS, sizeof(bin))};
}

static void run(const struct lane *lane, struct format format)
{
    blur(format, lane->pixels, lane->smooth);
    count(format, lane->smooth, lane->histogram);
}

static void close_lane(const struct lane *lane, bin histogram[BINS])
{
    memcpy(histogram, lane->histogram, sizeof(bin[BINS]));
    free(lane->pixels);
    free(lane->histogram);
}

const struct lane_kind cpu_lanes = {open_lane, run, close_lane};
