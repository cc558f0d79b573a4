/* How long a recorded task takes on a simulated device, which the timeline may never have seen. */
#include "tools/simulate/simulate.h"

#include <math.h>
#include <string.h>

static const struct recorded_worker *worker_of(const struct timeline *timeline, int device)
{
    return &timeline->workers.items[timeline->cpu_count + device - 1];
}

static double speed_of(const struct timeline *timeline, int device)
{
    bool is_known = device > 0 && device <= timeline->gpu_count && worker_of(timeline, device)->speed > 0;
    return is_known ? worker_of(timeline, device)->speed : 1;
}

static bool are_alike(const struct timeline *timeline, int a, int b)
{
    return a == b || (a > 0 && b > 0 && a <= timeline->gpu_count && b <= timeline->gpu_count &&
                      strcmp(worker_of(timeline, a)->model, worker_of(timeline, b)->model) == 0);
}

struct stand_in stand_in_for(const struct timeline *timeline, const heddle_worker_info *worker, bool is_own_machine)
{
    if (is_own_machine || worker->device == HEDDLE_CPU || timeline->workers.count == 0)
        return (struct stand_in){worker->gpu + 1, worker->speed};
    for (int device = 1; device <= timeline->gpu_count; device++)
        if (strcmp(worker_of(timeline, device)->model, worker->model) == 0)
            return (struct stand_in){device, worker->speed};
    return (struct stand_in){NO_INDEX, worker->speed};
}

static double measured_on(const struct timeline *timeline, const struct step *task, int device)
{
    bool ran_there =
        task->worker != NO_INDEX && are_alike(timeline, timeline->workers.items[task->worker].device, device);
    return ran_there ? task->measured : -1;
}

static double known_cost(const struct timeline *timeline, const struct step *task, int device)
{
    double predicted = timeline_cost(timeline, task, device);
    return predicted >= 0 ? predicted : measured_on(timeline, task, device);
}

double replay_cost(const struct timeline *timeline, const struct step *task, struct stand_in on)
{
    return on.device == NO_INDEX ? -1 : known_cost(timeline, task, on.device);
}

double replay_guess(const struct timeline *timeline, const struct step *task, struct stand_in on)
{
    double seconds = -1;
    /* Kernels gain unevenly from a GPU, so one GPU's time says more about another's than a CPU's does. */
    for (int device = timeline->gpu_count; seconds < 0 && device >= 0; device--)
        seconds = known_cost(timeline, task, device) * speed_of(timeline, device) / on.speed;
    return seconds;
}

double replay_duration(const struct timeline *timeline, const struct step *task, struct stand_in on)
{
    double seconds = task->outcome == OUTCOME_CANCELLED ? 0 : measured_on(timeline, task, on.device);
    return seconds >= 0 ? seconds : replay_cost(timeline, task, on);
}
