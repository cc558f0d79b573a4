/* What the parts of the simulator share. */
#ifndef CORE_SIMULATION_INTERNAL_H
#define CORE_SIMULATION_INTERNAL_H

#include "core/gpu/gpu.h"
#include "core/simulation/agenda.h"
#include "core/simulation/simulation.h"
#include "drivers/sim/machine.h"

#include <heddle/simulate.h>

/* What the host pays, in seconds. The driver's are those of an H100 under a Xeon. */
#define SUBMIT_SECONDS 0.3e-6
#define STEP_SECONDS 0.2e-6 /* One turn of a worker's loop. */
#define ENQUEUE_SECONDS 3.7e-6
#define EVENT_SECONDS 0.3e-6
#define DEVICE_DELAY_SECONDS 4e-6 /* From a call to the driver until the device can act on it. */

struct simulated_link {
    double latency, bandwidth;
};

struct simulation {
    heddle_runtime *runtime;
    struct machine machine;
    struct simulated_link links[1 + HEDDLE_MAX_GPUS][1 + HEDDLE_MAX_GPUS]; /* From, to; the host is 0. */
    double (*duration)(const heddle_cost_query *query), (*launch_call)(const heddle_cost_query *query);
    double copy_call;
    struct agenda agenda;
    struct simulated_worker *workers;
    bool lacks_duration;
};

/* Its platform is the simulation. */
extern const struct driver timed_driver;

double simulation_duration(const struct task *task, const heddle_worker *worker);

#endif
