/* What one thread needs to blur and count frames without Heddle. */
#ifndef BENCH_PIPELINE_LANE_H
#define BENCH_PIPELINE_LANE_H

#include "examples/pipeline/stages.h"

struct lane {
    uint8_t *pixels; /* On the host. */
    uint8_t *uploaded, *smooth;
    bin *histogram;
    heddle_stream stream;
};

struct lane_kind {
    struct lane (*open)(struct format format);
    void (*run)(const struct lane *lane, struct format format);
    void (*close)(const struct lane *lane, bin histogram[BINS]);
};

extern const struct lane_kind cpu_lanes, cuda_lanes;

#endif
