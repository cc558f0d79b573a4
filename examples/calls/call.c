/* Allocates on the first available GPU and frees there, with CUDA's own functions and no wrapper. */
#include "check.h"

#include <cuda_runtime_api.h>
#include <heddle/call.h>

int main(void)
{
    heddle_runtime *runtime;
    heddle_worker *gpu;
    void *memory = NULL;
    check(heddle_start(NULL, &runtime));
    check(heddle_call(runtime, &(heddle_call_desc){"cudaError_t cudaMalloc(void **, size_t)", HEDDLE_PLAIN(cudaMalloc),
                                                   HEDDLE_VALUES(&memory, 1024), .ran_on = &gpu}));
    heddle_call_desc freeing = {"cudaError_t cudaFree(void *)", HEDDLE_PLAIN(cudaFree), HEDDLE_VALUES(memory),
                                .worker = gpu};
    check(heddle_call_async(runtime, &freeing, NULL));
    check(heddle_stop(runtime)); /* Waits for the second call, and reports its failure. */
    printf("allocated and freed %p\n", memory);
    return memory ? 0 : 1;
}
