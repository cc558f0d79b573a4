/* Times a dependent chain of tiny kernels on the entrant that is linked with it. */
#ifndef BENCH_CHAIN_HARNESS_H
#define BENCH_CHAIN_HARNESS_H

#include "bench/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The kernels in one chain. */
extern size_t chain_length;

/** The kernel, which one thread runs, and its launch. It adds 1 to a counter on the device. */
extern void (*const increment_kernel)(size_t *counter);
cudaError_t launch_increment(cudaStream_t stream, void *counter);

/** Times @p chain, which runs one chain and waits for it. @p count reads the counter. */
void time_chain(const char *way, void (*chain)(void), size_t (*count)(void));

/** A counter, for entrants that do not move data themselves, and the `count` that goes with it. */
size_t *create_device_counter(void);
size_t read_device_counter(void);

/** What each entrant provides: it calls time_chain() for each of its ways. */
void entrant_run(void);

#ifdef __cplusplus
}
#endif

#endif
