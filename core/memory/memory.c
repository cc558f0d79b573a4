/* Opens and closes the memories, and describes the links between them. */
#include "core/memory/memory.h"

#include "core/device/peers.h"
#include "core/models/models.h"

#include <math.h>
#include <stdlib.h>

#define DEVICE_BANDWIDTH 500e9 /* Nominal, within one GPU. */

bool memories_open(struct memories *memories)
{
    size_t count = (size_t)memories->devices->count + 1;
    memories->residency.rank = RANK_RESIDENCY;
    memories->at = calloc(count, sizeof *memories->at);
    memories->traffic = calloc(count * count, sizeof *memories->traffic);
    if (!memories->at || !memories->traffic)
        return false;
    for (int i = 0; i < (int)count; i++)
        memories->at[i] =
            (struct memory){.all = memories, .gpu = i ? &memories->devices->gpus[i - 1] : NULL, .index = i};
    memories->count = (int)count;
    return true;
}

void memories_close(struct memories *memories)
{
    for (int i = 1; i < memories->count; i++)
        pool_release(&memories->at[i], true);
    free(memories->at);
    free(memories->traffic);
    free(memories->spill_folder);
}

static heddle_link_info describe_hop(const struct memories *memories, int from, int to)
{
    const struct traffic *traffic = link_traffic(memories, from, to);
    heddle_link_info link = {.copies = peek(&traffic->copies), .bytes = peek(&traffic->bytes)};
    if (from == HEDDLE_HOST && to == HEDDLE_HOST)
        return link;
    link.is_measured = models_link(memories->devices->models, from + 1, to + 1, &link.latency, &link.bandwidth);
    if (link.is_measured)
        return link;
    const struct gpu *gpu = &memories->devices->gpus[to == HEDDLE_HOST ? from : to];
    bool is_direct = gpu->peers & device_bit(from) && gpu->card.peer_bandwidth > 0;
    link.latency = gpu->card.latency;
    link.bandwidth = from == HEDDLE_HOST || to == HEDDLE_HOST ? gpu->card.host_bandwidth
                     : from == to                             ? DEVICE_BANDWIDTH
                     : is_direct                              ? gpu->card.peer_bandwidth
                                                              : gpu->card.host_bandwidth / 2;
    return link;
}

/* Between distrusted GPUs nothing is counted, and what earlier runs measured there does not hold. */
heddle_link_info link_describe(const struct memories *memories, int from, int to)
{
    if (!peers_are_distrusted(memories->devices, from, to))
        return describe_hop(memories, from, to);
    heddle_link_info out = describe_hop(memories, from, HEDDLE_HOST), in = describe_hop(memories, HEDDLE_HOST, to);
    return (heddle_link_info){.latency = out.latency + in.latency,
                              .bandwidth = 1 / (1 / out.bandwidth + 1 / in.bandwidth)};
}

static double hop_seconds(const struct memories *memories, int from, int to, size_t bytes, bool is_pinned)
{
    heddle_link_info link = describe_hop(memories, from, to);
    if ((from == HEDDLE_HOST || to == HEDDLE_HOST) && !is_pinned)
        link.bandwidth = fmin(link.bandwidth, stager_bandwidth(&memories->devices->gpus[from > to ? from : to]));
    return link.latency + (double)bytes / link.bandwidth;
}

double link_seconds(const struct memories *memories, int from, int to, size_t bytes, bool is_pinned)
{
    if (!peers_are_distrusted(memories->devices, from, to))
        return hop_seconds(memories, from, to, bytes, is_pinned);
    return hop_seconds(memories, from, HEDDLE_HOST, bytes, is_pinned) +
           hop_seconds(memories, HEDDLE_HOST, to, bytes, is_pinned);
}
