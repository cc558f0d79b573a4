/* What the parts of `heddle simulate` share. */
#ifndef TOOLS_SIMULATE_SIMULATE_H
#define TOOLS_SIMULATE_SIMULATE_H

#include "timeline/timeline.h"

struct replay_options {
    const char *machine; /* NULL for the timeline's own. */
    const char *sched;
    const char *trace; /* To write, or NULL. */
    bool hides_costs;
    bool reads_models;
    char *home, *tag; /* Of those; NULL for the default. */
};

/* Seconds, without the program's pauses while no task is pending. A phase is what lies between two such pauses. */
struct span {
    double makespan, last_phase;
};

struct traffic {
    uint64_t to_gpus, to_host, between_gpus; /* Bytes. */
};

struct replay_result {
    struct span simulated, recorded;
    struct traffic traffic;
    size_t phases;
    int cpus, gpus;
    size_t guesses; /* Tasks that ran where nothing gave their time. */
};

static inline void traffic_add(struct traffic *traffic, int from_device, int to_device, uint64_t bytes)
{
    if (from_device != to_device)
        *(!from_device ? &traffic->to_gpus : !to_device ? &traffic->to_host : &traffic->between_gpus) += bytes;
}

/* Makes the timeline's calls on a simulated runtime. On failure it has complained. */
bool replay(const struct timeline *timeline, const struct replay_options *options, struct replay_result *result);

/* How a simulated device relates to the recorded ones. */
struct stand_in {
    int device; /* The recorded device that is of the same model, or NO_INDEX. */
    double speed;
};

struct stand_in stand_in_for(const struct timeline *timeline, const heddle_worker_info *worker, bool is_own_machine);

/* The task's time as a policy is told it, and as it turns out; negative if the timeline has none for that device. The
 * third scales another device's by their speeds, and is negative if there is none at all. */
double replay_cost(const struct timeline *timeline, const struct step *task, struct stand_in on);
double replay_duration(const struct timeline *timeline, const struct step *task, struct stand_in on);
double replay_guess(const struct timeline *timeline, const struct step *task, struct stand_in on);

#endif
