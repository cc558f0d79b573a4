/* Frames go from the camera through decoding and a blur into one histogram, many at a time. */
#ifndef EXAMPLES_PIPELINE_PIPELINE_H
#define EXAMPLES_PIPELINE_PIPELINE_H

#include "examples/pipeline/camera.h"

enum { FRAMES_IN_FLIGHT = 64 };

struct tally {
    size_t counted[SCENES], corrupt, dropped;
};

struct pipeline *pipeline_create(heddle_runtime *runtime, struct camera *camera, struct format format);

/** With @p may_drop, a frame that finds the runtime's pending window full is dropped. */
void pipeline_feed(struct pipeline *pipeline, size_t frame, bool may_drop);

/** Waits for the frames in flight, checks the histogram, and frees the pipeline. */
struct tally pipeline_finish(struct pipeline *pipeline);

#endif
