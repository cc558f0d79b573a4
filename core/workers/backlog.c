/* Sends launches to the device: at once, or from a backlog. */
#include "core/device/timing.h"
#include "core/models/models.h"
#include "core/workers/job.h"

#include <math.h>

enum { LAUNCHES_PER_MARK = 32, POLL_PAST_MARK = 8, TASKS_PER_TURN = 32 };

static double weight_of(const struct flight *first, int member)
{
    const struct task *task = flight_member(first, member)->task;
    return first->run_length ? task->cost : task_work(task);
}

double launch_weight(const struct flight *first)
{
    double weight = 0;
    for (int i = 0; i < launch_size(first); i++)
        if (weight_of(first, i) > 0)
            weight += weight_of(first, i);
        else
            return 0;
    return weight;
}

double launch_share(const struct flight *first, int member, double weight)
{
    return weight > 0 ? weight_of(first, member) / weight : 1.0 / launch_size(first);
}

/* A launch that ends just after another is charged next to nothing, and a few such samples would make its kernel seem
 * hundreds of times too fast. So it bears at least half of its stream's share: the rest may have been waiting. */
static void report_time(const struct timing *timing)
{
    const struct flight *first = timing->launch;
    double weight = launch_weight(first);
    double seconds = fmax(timing->charge, (timing->ended_at - timing->started_at) / (2 * COMPUTE_STREAMS));
    for (int i = 0; i < (first->run_length ? first->run_length : 1); i++) {
        const struct flight *flight = flight_member(first, i);
        if (!flight->code && !flight->late_code && (i == 0 || flight->is_timed))
            models_observe(flight->task->model, first->launcher->memory->index, task_work(flight->task),
                           seconds * launch_share(first, i, weight));
    }
}

static int run_flight(void *argument)
{
    struct flight *flight = argument;
    if (flight->run_length) {
        run_enqueue(flight);
        return 0;
    }
    if (flight->is_deferred)
        return job_run_deferred(&(struct job_site){flight->launcher->worker, flight->stream->handle, .flight = flight});
    return task_work_kind(flight->task)->run(flight);
}

static void doubt(struct flight *flight)
{
    flight->is_doubt = true;
    atomic_fetch_add(&flight->launcher->worker->workers->doubts, 1);
}

static void count_time(struct backlog *backlog, double since)
{
    double now = clock_now();
    poke(&backlog->call_seconds, peek(&backlog->call_seconds) + now - since);
    poke(&backlog->last_call, now);
}

int flight_send(struct flight *first, bool needs_mark)
{
    struct launcher *launcher = first->launcher;
    struct gpu *gpu = launcher->gpu;
    struct stream *stream = first->stream;
    double since = clock_now();
    if (first->run_length && !run_prepare(first))
        first->run_length = 0;
    bool is_timed = first->is_timed || launcher->worker->work.graph->observer;
    for (int i = 1; i < first->run_length; i++)
        is_timed |= flight_member(first, i)->is_timed;
    struct timing *timing = is_timed ? timing_begin(stream) : NULL;
    if (first->count > 1)
        batch_upload_pointers(first);
    if (!gpu_is_lost(gpu))
        gpu_did(gpu, gpu->driver->launch(gpu->device, stream->handle, run_flight, first, &first->code));
    if (timing) {
        timing->launch = first;
        timing->report = report_time;
        timing_end(stream, timing);
    }
    count_time(&launcher->backlogs[position_lane(stream->index)], since);

    int count = launch_size(first);
    struct flight *last = flight_member(first, count - 1);
    if (last->is_deferred && last->code)
        doubt(last);
    uint64_t before = peek(&stream->issued), number = before + (uint64_t)count;
    publish(&stream->issued, number); /* From here on it may retire. */
    if (needs_mark || count > 1 || number - peek(&stream->marked) >= LAUNCHES_PER_MARK ||
        peek(&stream->wanted) == number)
        stream_mark(stream);
    return count;
}

static bool await(const struct flight *first)
{
    for (int i = 0; i < launch_size(first); i++) {
        const struct deferred *call = flight_deferred(flight_member(first, i));
        for (int wait = 0; wait < call->wait_count; wait++)
            if (stream_wait(first->stream, call->waits[wait]))
                return false;
    }
    return true;
}

/* Another core has written them. */
static void warm_next(const struct flight *flight, uint64_t number)
{
    const struct launcher *launcher = flight->launcher;
    unsigned lane = position_lane(flight->stream->index);
    if (atomic_load(&launcher->backlogs[lane].closed) < number + 2)
        return;
    const char *task = (const char *)launcher->flights[lane][(number + 1) % FLIGHTS].task;
    const char *call = (const char *)&launcher->backlogs[lane].calls[(number + 1) % BACKLOG];
    for (size_t offset = 0; offset < 4 * (size_t)CACHE_LINE; offset += CACHE_LINE) {
        __builtin_prefetch(task + offset);
        __builtin_prefetch(call + offset);
    }
    __builtin_prefetch(&launcher->flights[lane][(number + 2) % FLIGHTS]);
    __builtin_prefetch(&launcher->flights[lane][(number + 2) % FLIGHTS].code);
}

struct sending {
    bool is_alone; /* The thread has `has_lone_call`. */
    bool has_marked;
};

/* Returns how many tasks it has sent. Two threads in the driver at once slow each other, so it also does the polling.
 */
static int send_next(struct flight *first, struct sending *turn)
{
    struct launcher *launcher = first->launcher;
    struct stream *stream = first->stream;
    uint64_t number = position_number(first->task->awaited);
    bool is_lost = gpu_is_lost(launcher->gpu), is_ordered = is_lost || await(first);
    bool has_doubts = !is_lost && atomic_load(&launcher->worker->workers->doubts) > 0;
    if (!is_ordered || (has_doubts && !task_is_ready(first->task))) {
        if (has_doubts) {
            stream_mark(stream);
            stream_poll(stream);
        }
        return 0;
    }
    for (int i = 0; i < first->run_length; i++)
        if (is_lost || has_doubts || peek(&flight_member(first, i)->task->cause))
            first->run_length = 0;
    if (is_lost || peek(&first->task->cause)) {
        doubt(first);
        stream_tick(stream);
        return 1;
    }

    bool is_alone = first->run_length || !task_may_share_time(first->task);
    if (is_alone && !turn->is_alone && atomic_exchange(&launcher->has_lone_call, true))
        return 0;
    if (!is_alone && turn->is_alone)
        publish(&launcher->has_lone_call, false);
    *turn = (struct sending){is_alone, flight_deferred(first)->needs_mark};
    warm_next(first, number);
    if (turn->has_marked || first->run_length || number - peek(&stream->marked) == POLL_PAST_MARK)
        stream_poll(stream);
    return flight_send(first, turn->has_marked);
}

/* A thread keeps to a stream for a while, so that the state of that stays in its cache; but not past a long task or one
 * that others wait for. */
static int take_turn(struct launcher *launcher, int lane)
{
    struct sending turn = {0};
    int count = 0;
    for (int sent = 1; sent > 0 && count < TASKS_PER_TURN && !turn.has_marked && backlog_is_waiting(launcher, lane);
         count += sent)
        sent = send_next(&launcher->flights[lane][(peek(&launcher->gpu->streams[lane].issued) + 1) % FLIGHTS], &turn);
    if (turn.is_alone)
        publish(&launcher->has_lone_call, false);
    return count;
}

int backlogs_send(struct launcher *launcher, unsigned first_lane)
{
    int count = 0;
    for (unsigned i = 0; i < COMPUTE_STREAMS; i++) {
        int lane = (int)((first_lane + i) % COMPUTE_STREAMS);
        struct backlog *backlog = &launcher->backlogs[lane];
        if (backlog_is_waiting(launcher, lane) && !peek(&backlog->is_taken) &&
            !atomic_exchange(&backlog->is_taken, true)) {
            count += take_turn(launcher, lane);
            publish(&backlog->is_taken, false);
        }
    }
    return count;
}
