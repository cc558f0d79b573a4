/* A made-up camera, with an asynchronous read as a device's driver would have. It loops over a few scenes. */
#ifndef EXAMPLES_PIPELINE_CAMERA_H
#define EXAMPLES_PIPELINE_CAMERA_H

#include "examples/pipeline/stages.h"

enum { SCENES = 4 };

struct camera;

/** Every @p corrupt_every th frame has a flipped bit. */
struct camera *camera_open(struct format format, size_t corrupt_every);
void camera_close(struct camera *camera);

void camera_read(const struct camera *camera, size_t frame, uint8_t *packet);

/** Returns at once. The camera's own thread calls @p done when the packet is there. */
void camera_start_read(struct camera *camera, size_t frame, uint8_t *packet, void (*done)(void *), void *argument);

/** Ends the program unless the histogram is exactly that of so many frames of each scene. */
void camera_check(const struct camera *camera, const size_t frames[SCENES], const bin *histogram);

#endif
