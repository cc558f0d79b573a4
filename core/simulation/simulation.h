/* A runtime with no threads. Where the core would sleep or wake a thread, it calls here instead. */
#ifndef CORE_SIMULATION_SIMULATION_H
#define CORE_SIMULATION_SIMULATION_H

#include "core/graph/wait.h"

/* Gives the runtime its host and its driver; and once they exist, lets the workers begin. */
void simulation_attach(heddle_runtime *runtime);
heddle_status simulation_start_workers(heddle_runtime *runtime);

void simulation_wake(heddle_worker *worker);

/* Lets the time of one submit pass. With no lock held, as are the next three. */
void simulation_charge_submit(heddle_runtime *runtime);

/* As wait_until(), after its checks. */
heddle_status simulation_wait(heddle_runtime *runtime, const struct wait *wait);

/* Advances, with no word to the policy. False if everything came to rest before the wait was over. */
bool simulation_run_until(heddle_runtime *runtime, const struct wait *wait);
void simulation_run_out(heddle_runtime *runtime);

void simulation_destroy(struct simulation *simulation);

#endif
