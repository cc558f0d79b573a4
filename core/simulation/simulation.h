/* The operations of the simulator's engine: see core/engine.h. */
#ifndef CORE_SIMULATION_SIMULATION_H
#define CORE_SIMULATION_SIMULATION_H

#include "core/graph/wait.h"

heddle_status simulation_start_workers(heddle_runtime *runtime);
void simulation_wake(heddle_worker *worker);
heddle_status simulation_wait(heddle_runtime *runtime, const struct wait *wait);
void simulation_charge_submit(heddle_runtime *runtime);

/* These advance with no word to the policy. False if everything came to rest before the wait was over. */
bool simulation_run_until(heddle_runtime *runtime, const struct wait *wait);
void simulation_run_out(heddle_runtime *runtime);

#endif
