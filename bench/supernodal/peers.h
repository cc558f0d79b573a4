/* The plain ways to take the sparse factorisation's steps. Each overwrites the panels, and returns its seconds. */
#ifndef BENCH_SUPERNODAL_PEERS_H
#define BENCH_SUPERNODAL_PEERS_H

#include "examples/supernodal/structure.h"

double factor_with_openmp(const struct structure *structure, size_t cpus);

/** From the panels in pinned memory to their factor there. */
double factor_on_stream(const struct structure *structure);

#endif
