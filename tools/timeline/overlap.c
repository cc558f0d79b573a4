/* Shares a GPU's time among kernels that ran on several streams at once. */
#include "tools/timeline/reader.h"

#include <math.h>
#include <stdlib.h>

/* A kernel's time on a GPU, and then a stretch for which that GPU was busy. */
struct stretch {
    struct step *task;
    int worker;
    double start, end;
};

static int by_worker_and_end(const void *first, const void *second)
{
    const struct stretch *a = first, *b = second;
    if (a->worker != b->worker)
        return a->worker - b->worker;
    return a->end != b->end ? (a->end > b->end) - (a->end < b->end) : (a->task > b->task) - (a->task < b->task);
}

bool share_gpu_time(struct timeline *timeline)
{
    struct stretch *stretches = calloc((size_t)timeline->steps.count + 1, sizeof *stretches);
    size_t count = 0, kept = 0;
    if (!stretches)
        return false;
    ARRAY_EACH (struct step, step, timeline->steps)
        if (step_has_run(step) && step->worker >= timeline->cpu_count)
            stretches[count++] = (struct stretch){step, step->worker, step->start, step->end};
    qsort(stretches, count, sizeof *stretches, by_worker_and_end);
    for (size_t i = 0; i < count; i++) {
        struct stretch busy = stretches[i];
        double seconds = busy.end - busy.start;
        for (; kept > 0 && stretches[kept - 1].worker == busy.worker && stretches[kept - 1].end > busy.start; kept--) {
            seconds -= stretches[kept - 1].end - fmax(stretches[kept - 1].start, busy.start);
            busy.start = fmin(busy.start, stretches[kept - 1].start);
        }
        busy.task->measured = (float)fmax(seconds, 0);
        stretches[kept++] = busy;
    }
    free(stretches);
    return true;
}
