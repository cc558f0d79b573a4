/* Prices a task on a device. The weights were chosen with bench_policies and the tuned workloads of bench_losses. */
#include "offer.h"

/* The cost of a second: of lateness; of a finish that is not late, to break ties; and of holding the token of all the
 * pending work, since a few tasks on slow devices soon hold every token between them. */
#define LATENESS_WEIGHT 1.2
#define PROMPTNESS_WEIGHT 0.001
#define TOKEN_WEIGHT 30
#define IDLE_PRICE 0.02     /* On a device with no queue, */
#define IDLE_LINK_PRICE 0.3 /* and on a link, which others will soon want. */

/* Time to spare. */
#define QUEUE_FACTOR 2.5 /* The work that queued tasks and their successors hold, over their own. */
#define LEAST_SLACK_SHARE 0.05
#define MOST_SLACK_SHARE 0.4

/* Predicted times err on the short side, by these factors. */
#define LINK_WAIT_FACTOR 2.5 /* For a chain's own data: the tasks ahead bring successors, which go first. */
#define BACK_FACTOR 10       /* Results are fetched one by one, and only once their reader can start. */
#define BACK_BYTES_SHARE 0.2 /* Of that factor, what holds for their bytes as well as for their latency. */
#define HOME_FACTOR 2.1

/* How a copy is shared among a data's other tasks. */
#define SUNK_SHARE 0.15         /* What still delays a task, of the part that they bear. */
#define READER_WEIGHT 7.5       /* One that only reads will bring the data to a GPU wherever this task runs. */
#define READERS_NEARBY 0.3      /* Those that are in the same queue, */
#define READERS_ON_SAME_GPU 0.5 /* and on the same GPU, over an even spread. */

/* The chance that a result will be copied, over the share of its tasks that are bound for the other side. */
#define TO_HOST_FACTOR 2.8
#define TO_GPU_FACTOR 0.04

/* Of an input that comes from another GPU, the share that later tasks will copy once more. */
#define READ_AGAIN 0.3
#define WRITTEN_AGAIN 0.15

/* ---- Copies ---- */

/* The data's other pending tasks. */
struct others {
    double count, writes;
    double on[SIDES]; /* How many are bound for each side. The rest will stay where they find it. */
};

/* `is_on_gpu` if some GPU has the data. */
static void add_copy(struct copies *copies, const struct model *model, enum side side, double seconds, bool is_written,
                     bool is_on_gpu, const struct others *others)
{
    double sharers = others->on[side] / (1 + others->on[!side]);
    if (side == GPU_SIDE && is_on_gpu) { /* It is no nearer to later tasks there, and the next write spoils it. */
        double readers = smaller(sharers, others->count / (1 + others->writes));
        sharers = is_written ? 0 : READERS_ON_SAME_GPU * readers / model->gpu_count;
        copies->back += others->writes > 0 ? (is_written ? WRITTEN_AGAIN : READ_AGAIN) * seconds : 0;
    } else if (side == GPU_SIDE && others->count > others->writes) {
        sharers *= READER_WEIGHT;
    }
    copies->full += seconds;
    copies->own += others->count == others->writes ? seconds : 0;
    copies->booked += seconds / (1 + (is_written ? 0 : READERS_NEARBY * sharers));
    copies->charged += seconds / (1 + sharers);
    copies->count += 1 / (1 + sharers);
}

static void add_input(struct market *market, const struct model *model, heddle_sched_arg arg,
                      const struct others *others, uint64_t devices)
{
    double seconds[MOST_DEVICES];
    bool is_on_gpu = false;
    for (int d = 0; d < model->device_count; d++) {
        seconds[d] = has_device(devices, d) ? heddle_sched_data_copy_time(arg.data, model->devices[d].worker) : 0;
        is_on_gpu |= has_device(devices, d) && d < model->gpu_count && seconds[d] == 0;
    }
    for (int d = 0; d < model->device_count; d++)
        if (seconds[d] > 0)
            add_copy(&market->copies[d], model, side_of(model, d), seconds[d], arg.mode & HEDDLE_WRITE, is_on_gpu,
                     others);
}

static void add_output(struct market *market, const struct model *model, size_t bytes, const struct others *others)
{
    double latency = model->link_latency, seconds = latency + (double)bytes * model->link_pace;
    for (int d = 0; d < model->device_count; d++) {
        enum side side = side_of(model, d);
        double wanted = (side == GPU_SIDE ? TO_HOST_FACTOR : TO_GPU_FACTOR) * others->on[!side];
        double chance = others->count > 0 ? smaller(wanted / others->count, 1) : 0;
        market->copies[d].back += chance * (latency + BACK_BYTES_SHARE * (seconds - latency));
        market->copies[d].home += side == GPU_SIDE ? (1 - chance) * seconds / (1 + others->count) : 0;
    }
}

static void add_copies(struct market *market, const struct model *model, uint64_t devices)
{
    const heddle_sched_task *task = market->entry->task;
    for (size_t i = 0, count = heddle_sched_arg_count(task); i < count; i++) {
        heddle_sched_arg arg = heddle_sched_arg_at(task, i);
        if (!arg.mode || arg.mode == HEDDLE_REDUCE || arg.mode == HEDDLE_READ_ON_HOST || arg.bytes == 0)
            continue;
        const struct usage *usage = usage_of(arg);
        struct others others = {usage->tasks - 1, .writes = usage->writes - !!(arg.mode & HEDDLE_WRITE)};
        estimate_others(model, market->entry, arg, others.on);
        market->rivals += arg.mode == HEDDLE_COMMUTE ? others.count : 0;
        if (arg.mode & HEDDLE_READ)
            add_input(market, model, arg, &others, devices);
        if (arg.mode & HEDDLE_WRITE)
            add_output(market, model, arg.bytes, &others);
    }
}

/* ---- Times ---- */

/* A task has time to spare while there is other work to go on with: what comes before it in the plan; or what is queued
 * and will follow from that, as far as its path leaves time, of which its successors need some too. */
static double spare_time(const struct model *model, const struct entry *entry, double queued)
{
    double slack = plan_slack(&model->plan, entry, model->now);
    double beside = smaller(larger(QUEUE_FACTOR * queued, LEAST_SLACK_SHARE * slack), MOST_SLACK_SHARE * slack);
    return larger(plan_time_to_turn(&model->plan, entry), beside);
}

/* Asking where data is takes most of the time, and cannot help cores that would be late and last even with it. */
static bool are_cores_hopeless(const struct market *market, const struct model *model)
{
    const struct entry *entry = market->entry;
    double on_gpu = market->ready + LINK_WAIT_FACTOR * market->total + entry->least;
    for (size_t i = 0, count = heddle_sched_arg_count(entry->task); i < count; i++)
        on_gpu += 2 * (double)heddle_sched_arg_at(entry->task, i).bytes * model->link_pace;
    return cpu_seconds(model, market->estimate) > larger(market->due, on_gpu) + UNKNOWN_SECONDS;
}

void market_open(struct market *market, const struct model *model, struct entry *entry, const struct estimate *estimate,
                 uint64_t devices)
{
    double queued = 0;
    market->entry = entry;
    market->estimate = estimate;
    market->total = market->rivals = 0;
    for (int d = 0; d < model->device_count; d++) {
        bool is_there = entry->booking == QUEUED && entry->device == d;
        market->copies[d] = (struct copies){0};
        market->total +=
            backlog_load(&model->devices[d].backlog, is_there ? entry : NULL, model->now, market->loads[d]);
        if (side_of(model, d) == entry->side)
            queued += market->loads[d][RUNNING] / (entry->side == GPU_SIDE ? model->gpu_count : 1);
    }
    market->ready = larger(heddle_sched_ready_at(entry->task) - model->now, 0);
    market->due = entry->least + spare_time(model, entry, queued);
    uint64_t cpus = (uint64_t)1 << model->gpu_count;
    if (devices > cpus && !estimate->setup && are_cores_hopeless(market, model))
        devices &= ~cpus;
    if (estimate->best_gpu != NO_DEVICE)
        add_copies(market, model, devices);
}

/* A copy to the side that suits the task would be made sooner or later anyway, so little of it counts against it. */
static double finish_time(const struct market *market, const struct model *model, int d, const double waits[QUEUES])
{
    const struct estimate *estimate = market->estimate;
    const struct copies *copies = &market->copies[d];
    const heddle_worker *before = heddle_sched_predecessor_gpu(market->entry->task);
    bool is_handed_over = side_of(model, d) == GPU_SIDE ? before != model->devices[d].worker : before != NULL;
    double copy = side_of(model, d) == market->entry->side
                      ? copies->charged + SUNK_SHARE * (copies->full - copies->charged)
                      : copies->full;
    double ready = market->ready + (is_handed_over ? HANDOFF_SECONDS : 0);
    double link_wait = copy > 0 ? (1 + (LINK_WAIT_FACTOR - 1) * copies->own / copies->full) * waits[INCOMING] : 0;
    double fetched = larger(ready, link_wait) + copy;
    double slower = larger(estimate->run[d] - estimate->run[estimate->favourite], 0);
    double end = larger(fetched, larger(waits[RUNNING], waits[LAUNCHING])) + estimate->run[d] +
                 (is_guessed(estimate, d) ? GUESS_MARGIN : SLOWER_MARGIN) * slower;
    return copies->back > 0 ? larger(end, waits[OUTGOING]) + BACK_FACTOR * copies->back : end;
}

/* The longer a queue is beside the others, the likelier it is to decide when the program ends. */
static double delay_to_others(const struct market *market, const struct model *model, int d, const double uses[QUEUES])
{
    const struct entry *entry = market->entry;
    double total = market->total + entry->least, gpus = larger(model->gpu_count, 1), delay = 0;
    for (int queue = 0; queue < QUEUES; queue++)
        delay +=
            uses[queue] * (market->loads[d][queue] / total + (queue >= INCOMING ? IDLE_LINK_PRICE : IDLE_PRICE) / gpus);
    double blocked = smaller(market->rivals * entry->least / larger(plan_remaining(&model->plan), entry->least), 1);
    return delay + TOKEN_WEIGHT * blocked * (market->estimate->run[d] + market->copies[d].full);
}

struct offer market_offer(const struct market *market, const struct model *model, int device)
{
    struct entry *entry = market->entry;
    const struct device *there = &model->devices[device];
    const struct copies *copies = &market->copies[device];
    bool is_gpu = side_of(model, device) == GPU_SIDE;
    double links = is_gpu ? 1 : larger(model->gpu_count, 1), waits[QUEUES];
    const double uses[QUEUES] = {[RUNNING] = market->estimate->run[device] *
                                             (is_gpu ? 1 : heddle_sched_cores(entry->task)) / there->workers,
                                 [LAUNCHING] = is_gpu ? market->estimate->launch + LAUNCH_SECONDS * copies->count : 0,
                                 [INCOMING] = copies->charged / links,
                                 [OUTGOING] = (copies->back + HOME_FACTOR * copies->home) / links};
    backlog_wait(&there->backlog, entry, entry->booking == QUEUED && entry->device == device, model->now, waits);

    /* The first setup has been found to pay by now, and any others at that time are made beside it. */
    double setup = there->backlog.count == 0 ? heddle_sched_setup_time(entry->task, there->worker) : 0;
    waits[LAUNCHING] += market->estimate->setup > 0 ? 0 : setup;
    struct offer offer = {{entry, device,
                           .use = {(float)uses[RUNNING], (float)(uses[LAUNCHING] + setup),
                                   (float)(copies->booked / links), (float)uses[OUTGOING]}},
                          .copies = copies->full,
                          .wait = larger(waits[RUNNING], waits[LAUNCHING]),
                          .finish = finish_time(market, model, device, waits)};
    offer.cost = LATENESS_WEIGHT * larger(offer.finish - market->due, 0) + PROMPTNESS_WEIGHT * offer.finish +
                 delay_to_others(market, model, device, uses);
    return offer;
}
