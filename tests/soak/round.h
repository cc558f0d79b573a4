/* One runtime's life, from its start to the verdict on all that it ran. */
#ifndef TESTS_SOAK_ROUND_H
#define TESTS_SOAK_ROUND_H

#include <stdbool.h>
#include <stdint.h>

struct tally {
    uint64_t starts, scripts, tasks, failed, cancelled;
    uint64_t lost_to_launches, lost_to_copies, refused_allocations, faulty_rounds;
    uint64_t evictions, trims, saves, hand_offs, refused_submits;
};

/* The seed chooses the scripts, threads, policy, budget and faults. Fails the test if the judge objects. */
void round_run(uint64_t seed, bool is_brief, struct tally *tally);

#endif
