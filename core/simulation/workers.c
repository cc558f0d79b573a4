/* Turns each worker's loop into steps on the agenda. They sleep and are woken by the same rules as threads. */
#include "core/models/models.h"
#include "core/simulation/internal.h"
#include "core/workers/policy.h"

#include <math.h>
#include <stdlib.h>

struct simulated_worker {
    struct actor actor;
    heddle_worker *worker;
    double free_at;
    bool was_woken;
    struct task *running; /* On a CPU. */
    double seconds;
};

double simulation_duration(const struct task *task, const heddle_worker *worker)
{
    struct simulation *simulation = worker->runtime->simulation;
    double (*ask)(const heddle_cost_query *) = simulation->duration ? simulation->duration : task->kernel->desc.cost;
    double seconds = ask ? task_ask_cost(task, worker, ask) : -1;
    if (seconds >= 0 && seconds <= HEDDLE_MAX_DURATION)
        return seconds;
    if (!simulation->lacks_duration) {
        error_set("task \"%s\" has no duration from 0 to %g s on %s, so it takes no time; give its kernel a `cost`",
                  task->kernel->desc.name, HEDDLE_MAX_DURATION, worker->name);
        warning_add(&worker->runtime->failures, heddle_error());
    }
    simulation->lacks_duration = true;
    return 0;
}

void simulation_wake(heddle_worker *worker)
{
    struct simulation *simulation = worker->runtime->simulation;
    struct simulated_worker *self = &simulation->workers[worker->index];
    self->was_woken = true;
    agenda_add(&simulation->agenda, &self->actor, self->free_at);
}

/* After the host's time for this step and `seconds` more, it takes the next; or else it rests. */
static void end_step(struct simulated_worker *self, enum rest rest, double seconds)
{
    struct agenda *agenda = &self->worker->runtime->simulation->agenda;
    self->free_at = agenda->now + agenda->spent + STEP_SECONDS + seconds;
    poke(&self->worker->rest, rest);
    if (rest == AWAKE)
        agenda_add(agenda, &self->actor, self->free_at);
}

static void step_cpu(struct actor *actor)
{
    struct simulated_worker *self = CONTAINER(actor, struct simulated_worker, actor);
    heddle_worker *worker = self->worker;
    heddle_runtime *runtime = worker->runtime;
    if (self->running) {
        if (models_should_time(self->running->model, 0))
            models_observe(self->running->model, 0, task_work(self->running), self->seconds);
        cpu_worker_end(worker, self->running, 0);
    }
    if (self->was_woken)
        atomic_fetch_sub(&runtime->searching_cpus, 1);
    self->was_woken = false;
    poke(&worker->is_nudged, false);

    struct task *task = cpu_worker_find(worker);
    if (!task)
        agent_finish(&worker->agent);
    if (worker->successors_run == 0)
        workers_spread_backlog(runtime);
    self->running = task && cpu_worker_begin(worker, task) ? task : NULL;
    self->seconds = self->running ? simulation_duration(task, worker) : 0;
    bool sleeps = !task && !peek(&worker->is_nudged) && !worker_has_queued(worker);
    if (sleeps)
        atomic_fetch_add(&runtime->sleeping_cpus, 1);
    end_step(self, sleeps ? ASLEEP : AWAKE, self->seconds);
}

/* Whether it may be waiting for another GPU, which a thread would find out by looking again and again. */
static bool is_blocked(struct gpu *gpu)
{
    LIST_EACH (struct task, task, &gpu->reserved, node)
        if (task->awaited)
            return true;
    return gpu->stalled;
}

static void step_gpu(struct actor *actor)
{
    struct simulated_worker *self = CONTAINER(actor, struct simulated_worker, actor);
    heddle_worker *worker = self->worker;
    heddle_runtime *runtime = worker->runtime;
    worker->gpu->stalled_until = 0;
    bool is_busy = gpu_worker_step(worker);
    for (struct gpu *other = runtime->gpus; is_busy && other < runtime->gpus + runtime->gpu_count; other++)
        if (peek(&other->worker->rest) == NAPPING && is_blocked(other))
            worker_wake(other->worker);
    if (is_busy || peek(&worker->is_nudged))
        end_step(self, AWAKE, 0);
    else if (gpu_has_work_outstanding(worker->gpu))
        end_step(self, NAPPING, 0);
    else
        end_step(self, worker_has_queued(worker) ? AWAKE : ASLEEP, 0);
}

heddle_status simulation_start_workers(heddle_runtime *runtime)
{
    struct simulation *simulation = runtime->simulation;
    if (!(simulation->workers = calloc((size_t)runtime_worker_count(runtime), sizeof *simulation->workers)))
        return fail_no_memory("the simulated workers");
    simulation->agenda.spent = 0;
    for (int i = 0; i < runtime_worker_count(runtime); i++) {
        struct simulated_worker *self = &simulation->workers[i];
        self->worker = &runtime->workers[i];
        self->actor.step = self->worker->gpu ? step_gpu : step_cpu;
        agenda_add(&simulation->agenda, &self->actor, 0);
    }
    models_restart_draws();
    return HEDDLE_OK;
}
