/* Makes the workers, wakes them, and stops them. */
#include "core/workers/worker.h"

#include "core/gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

/* GPU workers spin while their device works, so they get cores of their own unless that leaves the CPUs too few. */
static int default_cpu_count(const heddle_runtime *runtime)
{
    int cores = runtime->host.cores < HEDDLE_MAX_CPUS ? runtime->host.cores : HEDDLE_MAX_CPUS;
    int others = runtime->gpu_count > 0 ? runtime->gpu_count + 1 : 0; /* The submitter too must keep up with a GPU. */
    return cores >= 2 * others ? cores - others : cores;
}

heddle_status workers_create(heddle_runtime *runtime, const heddle_config *config)
{
    int cpus = config->cpus == HEDDLE_NONE ? 0 : config->cpus ? config->cpus : default_cpu_count(runtime);
    if (cpus + runtime->gpu_count == 0) {
        const char *reason = heddle_warning(runtime, 0);
        return fail(HEDDLE_NO_WORKER,
                    "no CPU workers were asked for and there is no GPU to use%s%s; allow some with "
                    "HEDDLE_CPUS",
                    reason ? ": " : "", reason ? reason : "");
    }
    size_t bytes = (size_t)(cpus + runtime->gpu_count) * sizeof(heddle_worker);
    if (!(runtime->workers = aligned_alloc(CACHE_LINE, bytes)))
        return fail_no_memory("the workers");
    memset(runtime->workers, 0, bytes);
    runtime->cpu_count = cpus;

    for (int i = 0; i < runtime_worker_count(runtime); i++) {
        int index = (i + cpus) % runtime_worker_count(runtime); /* GPUs are seated first, near their cards. */
        heddle_worker *worker = &runtime->workers[index];
        worker->runtime = runtime;
        worker->index = index;
        worker->gpu_index = index < cpus ? HEDDLE_HOST : index - cpus;
        worker->gpu = index < cpus ? NULL : &runtime->gpus[worker->gpu_index];
        snprintf(worker->name, sizeof worker->name, worker->gpu ? "gpu %d" : "cpu %d",
                 worker->gpu ? index - cpus : index);
        const char *card = worker->gpu ? worker->gpu->card.pci_bus_id : NULL;
        bool is_bound = runtime->topology && config->binding != HEDDLE_BIND_NONE;
        worker->seat = is_bound ? topology_seat(runtime->topology, card) : (struct seat){-1, -1};
        worker->queue.worker = worker;
        worker->queue.keeps_order = worker->gpu;
        worker->agent = (struct agent){.runtime = runtime, .worker = worker};
        poke(&worker->room, 1);
        if (worker->gpu)
            worker->gpu->worker = worker;
    }
    poke(&runtime->alive, (device_bit(runtime->gpu_count) - 1) & (cpus ? ~(device_set)0 : ~HOST_BIT));
    return HEDDLE_OK;
}

void workers_stop(heddle_runtime *runtime)
{
    atomic_store(&runtime->is_stopping, true);
    for (int i = 0; runtime->workers && i < runtime_worker_count(runtime); i++)
        worker_nudge(&runtime->workers[i]);
    for (int i = 0; runtime->workers && i < runtime_worker_count(runtime); i++)
        if (runtime->workers[i].has_thread)
            pthread_join(runtime->workers[i].thread, NULL);
}

void workers_destroy(heddle_runtime *runtime)
{
    for (int i = 0; i < runtime->cpu_count; i++)
        free(runtime->workers[i].scratch);
    free(runtime->workers);
    for (struct queue *queue = peek(&runtime->shared_queues), *next; queue; queue = next) {
        next = queue->next;
        free(queue);
    }
}

/* A CPU worker counts as searching from the moment it is woken, so that the next push wakes no other in vain. */
bool worker_wake(heddle_worker *worker)
{
    if (atomic_load(&worker->rest) == AWAKE || atomic_exchange(&worker->rest, AWAKE) == AWAKE)
        return false;
    if (!worker->gpu) {
        atomic_fetch_add(&worker->runtime->searching_cpus, 1);
        atomic_fetch_sub(&worker->runtime->sleeping_cpus, 1);
    }
    worker->runtime->engine->wake(worker);
    return true;
}

void worker_nudge(heddle_worker *worker)
{
    if (!atomic_load(&worker->is_nudged))
        atomic_store(&worker->is_nudged, true);
    worker_wake(worker);
}

void workers_wake_cpus(heddle_runtime *runtime, size_t wanted)
{
    if (atomic_load(&runtime->sleeping_cpus) <= 0)
        return;
    int missing = (wanted < HEDDLE_MAX_CPUS ? (int)wanted : HEDDLE_MAX_CPUS) - atomic_load(&runtime->searching_cpus);
    missing = missing < 2 ? missing : 2;
    for (int i = 0; missing > 0 && i < runtime->cpu_count; i++)
        missing -= worker_wake(&runtime->workers[i]);
}

bool workers_are_idle(const heddle_runtime *runtime)
{
    for (int i = 0; i < runtime_worker_count(runtime); i++)
        if (atomic_load(&runtime->workers[i].rest) != ASLEEP)
            return false;
    return true;
}

uint64_t workers_progress(const heddle_runtime *runtime)
{
    uint64_t progress = peek(&runtime->retired);
    for (int i = 0; i < runtime_worker_count(runtime); i++)
        progress += peek(&runtime->workers[i].tasks);
    return progress;
}
