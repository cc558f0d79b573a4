/* The sparse factorisation's steps on one bare stream, with one copy each way. */
#include "bench/gpu.h"
#include "bench/supernodal/peers.h"
#include "examples/supernodal/calls.h"

struct device {
    cudaStream_t stream;
    double *host, *copy;
};

static void launch(const struct step *step, void *argument)
{
    const struct device *device = argument;
    struct operands operands = operands_of(&step->a->view, &step->b->view, &step->c->view, step->scatter);
    double **pointers[] = {&operands.a.values, &operands.b.values, &operands.c.values};
    for (size_t i = 0; i < 3; i++)
        *pointers[i] = device->copy + (*pointers[i] - device->host);
    REQUIRE(steps_on_gpu(step->kind, &operands, 1, device->stream));
}

double factor_on_stream(const struct structure *structure)
{
    size_t bytes = structure->values * sizeof(double);
    struct device device = {create_stream(), structure->panels[0].blocks[0].view.ptr, device_memory(bytes)};
    double start = now();
    REQUIRE(cudaMemcpyAsync(device.copy, device.host, bytes, cudaMemcpyDefault, device.stream));
    structure_steps(structure, launch, &device);
    REQUIRE(cudaMemcpyAsync(device.host, device.copy, bytes, cudaMemcpyDefault, device.stream));
    REQUIRE(cudaStreamSynchronize(device.stream));
    double seconds = now() - start;
    REQUIRE(cudaFree(device.copy));
    REQUIRE(cudaStreamDestroy(device.stream));
    return seconds;
}
