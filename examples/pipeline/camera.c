/* The camera's scenes, and the thread that serves its reads. */
#include "examples/pipeline/camera.h"

#include "examples/common/program.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct camera {
    struct format format;
    size_t corrupt_every;
    uint8_t *packets[SCENES];
    bin histograms[SCENES][BINS];
    int requests[2]; /* A pipe. */
    pthread_t thread;
};

struct request {
    size_t frame;
    uint8_t *packet;
    void (*done)(void *);
    void *argument;
};

static void paint(size_t scene, void *argument)
{
    struct camera *camera = argument;
    size_t size = pixel_count(camera->format);
    uint8_t *pixels = allocate(2, size), *smooth = pixels + size;
    for (size_t i = 0; i < size; i++)
        pixels[i] = (uint8_t)(i / camera->format.side * (scene + 1) / 8 + (size_t)(64 * (noise(i, scene) + 0.5)));
    encode(camera->format, pixels, camera->packets[scene] = allocate(size + CHECKSUM_BYTES, 1));
    blur(camera->format, pixels, smooth);
    count(camera->format, smooth, camera->histograms[scene]);
    free(pixels);
}

void camera_read(const struct camera *camera, size_t frame, uint8_t *packet)
{
    size_t size = pixel_count(camera->format);
    memcpy(packet, camera->packets[frame % SCENES], size + CHECKSUM_BYTES);
    packet[frame % size] ^= (frame + 1) % camera->corrupt_every == 0;
}

static void *serve(void *argument)
{
    struct camera *camera = argument;
    for (struct request request; read(camera->requests[0], &request, sizeof request) == sizeof request;) {
        camera_read(camera, request.frame, request.packet);
        request.done(request.argument);
    }
    return NULL;
}

void camera_start_read(struct camera *camera, size_t frame, uint8_t *packet, void (*done)(void *), void *argument)
{
    struct request request = {.frame = frame, .done = done, .argument = argument};
    request.packet = packet;
    if (write(camera->requests[1], &request, sizeof request) != sizeof request)
        fail("the camera is gone");
}

struct camera *camera_open(struct format format, size_t corrupt_every)
{
    if (format.side > 16384 || format.radius > 1024)
        fail("a frame's side is at most 16384, and the blur's radius at most 1024");
    struct camera *camera = allocate(1, sizeof *camera);
    *camera = (struct camera){.format = format, .corrupt_every = corrupt_every};
    parallel_for(SCENES, paint, camera);
    if (pipe(camera->requests) != 0 || pthread_create(&camera->thread, NULL, serve, camera) != 0)
        fail("the system has no thread or pipe for the camera");
    return camera;
}

void camera_close(struct camera *camera)
{
    close(camera->requests[1]);
    pthread_join(camera->thread, NULL);
    close(camera->requests[0]);
    for (int scene = 0; scene < SCENES; scene++)
        free(camera->packets[scene]);
    free(camera);
}

void camera_check(const struct camera *camera, const size_t frames[SCENES], const bin *histogram)
{
    for (int value = 0; value < BINS; value++) {
        bin expected = 0;
        for (int scene = 0; scene < SCENES; scene++)
            expected += frames[scene] * camera->histograms[scene][value];
        if (histogram[value] != expected)
            fail("bin %d holds %llu, and should hold %llu", value, histogram[value], expected);
    }
}
