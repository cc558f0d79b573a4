/* Offline HEFT (Topcuoglu, Hariri and Wu, 2002), as a plugin: HEDDLE_SCHED=./heft.so PROGRAM
 * It holds every task until the program waits. Then it ranks them by their mean distance from the end of the graph,
 * gives each in turn the gap in any worker's schedule where it ends first, and has each worker keep to that order.
 * Nothing runs until a wait, though one of 0 seconds will do: a program that only polls its own flags would hang. */
#include <heddle/sched.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN_SECONDS 1e-3 /* On one CPU core, of a task that the models know nothing of. */
#define LEAST_SECONDS 1e-9

enum { MOST_GAPS = 256 }; /* Of a worker. Past that it forgets its shortest, which keeps planning linear. */

/* A task's word points to its node, which lives until the task has retired and the node has left its list. */
struct node {
    heddle_sched_task *task; /* NULL once retired. */
    struct node *next;       /* Among the unplanned, newest first; then in its worker's order. */
    struct lane *lane;
    double rank, start, finish;
    bool is_held, is_listed, is_placed;
    double inputs_at[]; /* In each memory, the host's first. */
};

struct gap {
    double from, to;
};

/* A worker's schedule. */
struct lane {
    heddle_worker *worker;
    int memory;
    double speed;
    struct node *first, **end;
    int gap_count;
    struct gap gaps[MOST_GAPS + 1]; /* In order of time; the last never ends. */
};

struct link {
    double latency, pace; /* Seconds, and seconds per byte. */
};

struct heft {
    heddle_runtime *runtime;
    struct node *unplanned;
    size_t unplanned_count, placed_count;
    double place_in_order;
    bool is_out_of_order; /* Until the next plan. */
    struct link links[1 + HEDDLE_MAX_GPUS][1 + HEDDLE_MAX_GPUS], mean_link;
    int memory_count, lane_count;
    struct lane lanes[];
};

/* ---- Costs ---- */

static double run_time(const struct node *node, const struct lane *lane)
{
    double seconds = heddle_sched_run_time(node->task, lane->worker);
    return fmax(seconds < 0 ? UNKNOWN_SECONDS / lane->speed : seconds, LEAST_SECONDS);
}

static double copy_time(struct link link, size_t bytes)
{
    return bytes ? link.latency + link.pace * (double)bytes : 0;
}

/* The CPU workers count as one device in the means, or their number would drown the GPUs' times. */
static double mean_run_time(const struct heft *heft, const struct node *node)
{
    double sum = 0;
    int count = 0, memory = -1;
    for (const struct lane *lane = heft->lanes; lane < heft->lanes + heft->lane_count; lane++)
        if (lane->memory != memory && heddle_sched_fits(node->task, lane->worker)) {
            memory = lane->memory;
            sum += run_time(node, lane);
            count++;
        }
    return count ? sum / count : LEAST_SECONDS;
}

static void read_links(struct heft *heft)
{
    int first = heft->lanes[0].memory, used = heft->memory_count - first;
    heft->mean_link = (struct link){0};
    for (int from = first; from < heft->memory_count; from++)
        for (int to = first; to < heft->memory_count; to++) {
            heddle_link_info info;
            if (from == to || heddle_link_describe(heft->runtime, from - 1, to - 1, &info) != HEDDLE_OK)
                continue;
            heft->links[from][to] = (struct link){info.latency, 1 / info.bandwidth};
            heft->mean_link.latency += info.latency / (used * (used - 1));
            heft->mean_link.pace += 1 / info.bandwidth / (used * (used - 1));
        }
}

/* ---- Planning ---- */

struct edge {
    const struct heft *heft;
    struct node *from;
};

static void raise_rank(heddle_sched_task *successor, void *argument)
{
    const struct edge *edge = argument;
    const struct node *to = *heddle_sched_word(successor);
    size_t bytes = heddle_sched_passed_bytes(edge->from->task, successor);
    if (to)
        edge->from->rank = fmax(edge->from->rank, copy_time(edge->heft->mean_link, bytes) + to->rank);
}

static void deliver(heddle_sched_task *successor, void *argument)
{
    const struct edge *edge = argument;
    const struct link *links = edge->heft->links[edge->from->lane->memory];
    struct node *to = *heddle_sched_word(successor);
    size_t bytes = heddle_sched_passed_bytes(edge->from->task, successor);
    for (int memory = 0; to && memory < edge->heft->memory_count; memory++)
        to->inputs_at[memory] = fmax(to->inputs_at[memory], edge->from->finish + copy_time(links[memory], bytes));
}

static void remove_gap(struct lane *lane, struct gap *gap)
{
    memmove(gap, gap + 1, (size_t)(lane->gaps + --lane->gap_count - gap) * sizeof *gap);
}

/* Splits the gap around the node. */
static void occupy(struct lane *lane, struct gap *gap, const struct node *node)
{
    memmove(gap + 1, gap, (size_t)(lane->gaps + lane->gap_count++ - gap) * sizeof *gap);
    gap[0].to = node->start;
    gap[1].from = node->finish;
    struct gap *shortest = lane->gaps;
    for (gap = lane->gaps; gap < lane->gaps + lane->gap_count; gap++)
        if (gap->to - gap->from < shortest->to - shortest->from)
            shortest = gap;
    if (shortest->to <= shortest->from || lane->gap_count > MOST_GAPS)
        remove_gap(lane, shortest);
}

static void schedule(struct heft *heft, struct node *node)
{
    struct gap *chosen = NULL;
    node->finish = INFINITY;
    node->lane = heft->lanes; /* If every worker that fits is lost. */
    for (struct lane *lane = heft->lanes; lane < heft->lanes + heft->lane_count; lane++) {
        if (!heddle_sched_fits(node->task, lane->worker))
            continue;
        double run = run_time(node, lane);
        double ready = fmax(node->inputs_at[lane->memory], heddle_sched_copy_time(node->task, lane->worker));
        struct gap *gap = lane->gaps;
        while (fmax(gap->from, ready) + run > gap->to)
            gap++;
        if (fmax(gap->from, ready) + run < node->finish) {
            node->start = fmax(gap->from, ready);
            node->finish = node->start + run;
            node->lane = lane;
            chosen = gap;
        }
    }
    if (!chosen)
        return;
    occupy(node->lane, chosen, node);
    heddle_sched_successors(node->task, deliver, &(struct edge){heft, node});
}

static int by_rank(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    return a->rank != b->rank                                    ? (a->rank < b->rank ? 1 : -1)
           : heddle_sched_id(a->task) < heddle_sched_id(b->task) ? -1
                                                                 : 1;
}

static int by_start(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    return (a->start > b->start) - (a->start < b->start);
}

static void append(struct lane *lane, struct node *node)
{
    node->lane = lane;
    node->next = NULL;
    *lane->end = node;
    lane->end = &node->next;
}

static void plan(struct heft *heft)
{
    struct node **nodes = (struct node **)malloc(heft->unplanned_count * sizeof(struct node *));
    size_t count = 0;
    read_links(heft);
    for (struct node *node = heft->unplanned, *next; node; node = next) { /* Successors come first. */
        next = node->next;
        if (!nodes || !node->task) {
            append(heft->lanes, node);
            continue;
        }
        heddle_sched_successors(node->task, raise_rank, &(struct edge){heft, node});
        node->rank += mean_run_time(heft, node);
        nodes[count++] = node;
    }
    heft->unplanned = NULL;
    heft->unplanned_count = 0;
    heft->is_out_of_order = false;
    if (!nodes)
        return;
    for (struct lane *lane = heft->lanes; lane < heft->lanes + heft->lane_count; lane++) {
        lane->gaps[0] = (struct gap){0, INFINITY};
        lane->gap_count = 1;
    }
    qsort((void *)nodes, count, sizeof(struct node *), by_rank);
    for (size_t i = 0; i < count; i++)
        schedule(heft, nodes[i]);
    qsort((void *)nodes, count, sizeof(struct node *), by_start);
    for (size_t i = 0; i < count; i++)
        append(nodes[i]->lane, nodes[i]);
    free((void *)nodes);
}

/* ---- Following the plan ---- */

static void place(struct heft *heft, struct node *node)
{
    heft->placed_count += !node->is_placed;
    node->is_placed = true;
    node->is_held = false;
    heddle_sched_set_rank(node->task, --heft->place_in_order);
    if (heddle_sched_fits(node->task, node->lane->worker))
        heddle_sched_place(node->task, node->lane->worker);
    else
        heddle_sched_share(node->task, HEDDLE_ANY);
}

/* Hands the worker its next tasks, up to the first that is not placeable yet. */
static void advance(struct heft *heft, struct lane *lane)
{
    for (struct node *node; (node = lane->first) && (node->is_held || node->is_placed || !node->task);) {
        if (!(lane->first = node->next))
            lane->end = &lane->first;
        node->is_listed = false;
        if (!node->task)
            free(node);
        else if (node->is_held)
            place(heft, node);
    }
}

/* The plan knows nothing of acquires, so a worker's next task may wait for one further down its order. */
static void break_order(struct heft *heft)
{
    heft->is_out_of_order = true;
    for (const struct lane *lane = heft->lanes; lane < heft->lanes + heft->lane_count; lane++)
        for (struct node *node = lane->first; node; node = node->next)
            if (node->is_held)
                place(heft, node);
}

/* ---- Hooks ---- */

static int start(heddle_runtime *runtime, void **state)
{
    int count = heddle_worker_count(runtime, HEDDLE_ANY);
    struct heft *heft = calloc(1, sizeof *heft + (size_t)count * sizeof(struct lane));
    if (!heft)
        return HEDDLE_NO_MEMORY;
    heft->runtime = runtime;
    heft->memory_count = 1 + heddle_worker_count(runtime, HEDDLE_GPU);
    heft->lane_count = count;
    for (int i = 0; i < count; i++) {
        struct lane *lane = &heft->lanes[i];
        heddle_worker_info info;
        lane->worker = heddle_worker_at(runtime, HEDDLE_ANY, i);
        heddle_worker_describe(lane->worker, &info);
        lane->memory = info.gpu + 1;
        lane->speed = info.speed;
        lane->end = &lane->first;
    }
    *state = heft;
    return 0;
}

static void free_nodes(struct node *node)
{
    for (struct node *next; node; node = next) {
        next = node->next;
        free(node);
    }
}

static void stop(void *state)
{
    struct heft *heft = state;
    free_nodes(heft->unplanned);
    for (int i = 0; i < heft->lane_count; i++)
        free_nodes(heft->lanes[i].first);
    free(heft);
}

static void submitted(void *state, heddle_sched_task *task)
{
    struct heft *heft = state;
    struct node *node = calloc(1, sizeof *node + (size_t)heft->memory_count * sizeof(double));
    if (!node) {
        heddle_sched_ignore(task);
        return;
    }
    *node = (struct node){.task = task, .next = heft->unplanned, .is_listed = true};
    *heddle_sched_word(task) = heft->unplanned = node;
    heft->unplanned_count++;
}

static void placeable(void *state, heddle_sched_task *task)
{
    struct heft *heft = state;
    struct node *node = *heddle_sched_word(task);
    node->is_held = true;
    if (node->is_placed || (node->lane && heft->is_out_of_order))
        place(heft, node);
    if (node->lane)
        advance(heft, node->lane);
}

static void retired(void *state, heddle_sched_task *task)
{
    struct heft *heft = state;
    struct node *node = *heddle_sched_word(task);
    heft->placed_count -= node->is_placed;
    node->task = NULL;
    if (!node->is_listed)
        free(node);
    else if (node->lane)
        advance(heft, node->lane);
}

static void waiting(void *state)
{
    struct heft *heft = state;
    if (heft->unplanned)
        plan(heft);
    for (int i = 0; i < heft->lane_count; i++)
        advance(heft, &heft->lanes[i]);
    if (heft->placed_count == 0)
        break_order(heft);
}

const heddle_policy heddle_plugin = {.abi = HEDDLE_POLICY_ABI,
                                     .flags = HEDDLE_POLICY_SEES_ALL | HEDDLE_POLICY_USES_MODELS,
                                     .name = "heft",
                                     .start = start,
                                     .stop = stop,
                                     .submitted = submitted,
                                     .placeable = placeable,
                                     .retired = retired,
                                     .waiting = waiting};
