/* What an NVIDIA card is taken to do until models have measured it, whether CUDA or NVML describes it. */
#ifndef DRIVERS_NOMINAL_H
#define DRIVERS_NOMINAL_H

#include "drivers/driver.h"

/* Sets the speed, the bandwidths and the latency of a card whose `sm` is known. */
static inline void card_set_nominal(struct card *card, int multiprocessors, double gigahertz, bool has_peer)
{
    /* Only to rank cards: it grows with width, clock and generation. */
    double speed = multiprocessors * gigahertz * card->sm / 60;
    card->speed = speed > 1 ? speed : 1;

    /* What the PCIe generation that came with the card carries in practice. */
    card->host_bandwidth = 12e9 * (1 << ((card->sm >= 80) + (card->sm >= 90)));
    card->peer_bandwidth = has_peer ? 2 * card->host_bandwidth : 0;
    card->latency = 10e-6;
}

#endif
