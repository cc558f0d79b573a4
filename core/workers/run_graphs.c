/* Sends a run as a route, and keeps graphs of the runs that come again. */
#include "core/workers/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_GRAPH = 4,
    /* In launches: making a graph costs this, and two for each task. Graphs are made on credit up to the limit, and
     * past that from what they have saved, and from a small share of the runs that went without. */
    GRAPH_COST = 32,
    CREDIT = 1024,
    DIRECT_SHARE = 32,
    VIEW_WORDS = sizeof(heddle_view) / sizeof(uint64_t)
};

/* Returns how many branches it takes. */
static int plan_turns(const struct flight *first, struct turn *turns)
{
    struct route_plan plan = {.turns = turns};
    uint64_t earlier[BRANCHES] = {0}; /* On each branch, counted as in `follows`. */
    for (int i = 0; i < first->run_length; i++) {
        uint64_t follows = flight_deferred(flight_member(first, i))->follows;
        int needs[BRANCHES];
        for (int branch = 0; branch < BRANCHES; branch++) {
            needs[branch] = follows & earlier[branch] ? i - __builtin_ctzll(follows & earlier[branch]) : 0;
            earlier[branch] <<= 1;
        }
        earlier[route_plan_next(&plan, needs, __builtin_popcountll(follows & ((1ULL << i) - 1)))] |= 1;
    }
    return plan.branch_count;
}

static uint64_t pack_turn(const struct turn *turn)
{
    uint64_t word = (uint64_t)turn->branch;
    for (int branch = 0; branch < BRANCHES; branch++)
        word = word << 8 | (uint8_t)turn->waits[branch];
    return word;
}

static bool make_room(word_list *words, size_t more)
{
    while ((size_t)(words->room - words->count) < more)
        if (!array_grow(&words->items, &words->room, sizeof *words->items))
            return false;
    return true;
}

/* Writes out the run's content, and hashes it and its form. False without memory. */
static bool describe(const struct flight *first, struct runs *runs, struct run_graph *run)
{
    runs->words.count = 0;
    for (int i = 0; i < first->run_length; i++) {
        const struct flight *flight = flight_member(first, i);
        const struct task *task = flight->task;
        size_t params = task_params_room(task) / sizeof(uint64_t);
        if (!make_room(&runs->words, 3 + task->access_count * (size_t)(2 + VIEW_WORDS) + params))
            return false;
        uint64_t *next = runs->words.items + runs->words.count;
        run->form = hash_mix(run->form, *next++ = (uintptr_t)task->type);
        run->form = hash_mix(run->form,
                             *next++ = params << 48 | (uint64_t)task->access_count << 40 | pack_turn(&runs->turns[i]));
        run->content = hash_mix(run->content, *next++ = (uintptr_t)job_scratch(task, flight->launcher->worker));
        for (int arg = 0; arg < task->access_count; arg++) {
            const heddle_view *view = &flight_deferred(flight)->views[arg];
            const struct access *access = &task->accesses[arg];
            uintptr_t identity = (uintptr_t)job_identity(access, flight->launcher->worker);
            *next++ = identity;
            *next++ = access->member_of;
            next = mempcpy(next, view, sizeof *view);
            run->form = hash_shape(run->form + identity, view);
            run->content = hash_mix(run->content, (uintptr_t)view->ptr);
        }
        if (params > 0)
            memcpy(next, task_params(task), params * sizeof *next);
        for (size_t word = 0; word < params; word++)
            run->content = hash_mix(run->content, *next++);
        runs->words.count = (int)(next - runs->words.items);
    }
    run->content = hash_mix(run->content, run->form);
    return true;
}

/* Whether it has come before, as far as is remembered. */
static bool sight(uint64_t sightings[1 << SIGHTING_BITS], uint64_t hash)
{
    uint64_t *seen = &sightings[hash >> (64 - SIGHTING_BITS)];
    bool is_known = *seen == hash;
    *seen = hash;
    return is_known;
}

static struct run_graph *find(struct runs *runs, const struct run_graph *run, bool is_kept)
{
    for (struct run_graph *graph = runs->graphs; graph < runs->graphs + KEPT_GRAPHS && graph->used_at; graph++)
        if (graph->form == run->form && graph->is_kept == is_kept && (!is_kept || graph->content == run->content))
            return graph;
    return NULL;
}

static void drop_executable(struct run_graph *graph, const struct gpu *gpu)
{
    if (graph->executable)
        gpu->driver->graphs->destroy(gpu->device, graph->executable);
    graph->executable = NULL;
    graph->words.count = 0;
}

/* A form goes directly the first time, which lets its functions load and allocate what they need. NULL for that. */
static struct run_graph *choose(struct launcher *launcher, const struct run_graph *run)
{
    struct runs *runs = &launcher->runs;
    struct run_graph *graph = find(runs, run, true);
    if (graph)
        return graph;
    bool has_credit = runs->debt < CREDIT || launcher->worker->workers->graphs == HEDDLE_GRAPHS_ALWAYS;
    bool is_kept = sight(runs->seen_contents, run->content) && has_credit;
    if (!is_kept && ((graph = find(runs, run, false)) || !sight(runs->seen_forms, run->form) || !has_credit))
        return graph;
    graph = runs->graphs;
    for (struct run_graph *other = graph; other < runs->graphs + KEPT_GRAPHS; other++)
        graph = other->used_at < graph->used_at ? other : graph;
    drop_executable(graph, launcher->gpu);
    *graph = (struct run_graph){run->form, run->content, .is_kept = is_kept, .words = graph->words};
    runs->debt += GRAPH_COST + 2 * runs->route.count;
    return graph;
}

static int call_member(void *context, int index, struct driver_stream *stream)
{
    struct flight *first = context, *flight = flight_member(first, index);
    struct runs *runs = &first->launcher->runs;
    struct job_site site = {first->launcher->worker, stream, flight, .call = runs->is_capturing ? index + 1 : 0};
    int code = job_run_deferred(&site);
    runs->has_verdicts |= site.has_verdict;
    if (code && !runs->is_capturing) {
        flight->code = code;
        first->run_length = index + 1;
    }
    return code;
}

/* A verdict goes to its task's own flight, so a graph that has one is good for one launch. */
static int capture(void *argument)
{
    struct runs *runs = argument;
    runs->is_capturing = true;
    runs->has_verdicts = false;
    bool is_captured = route_capture(&runs->route, NULL, &runs->chosen->executable);
    runs->is_capturing = false;
    const word_list old = runs->chosen->words;
    runs->chosen->words = runs->words;
    runs->chosen->words.count = is_captured && !runs->has_verdicts ? runs->words.count : 0;
    runs->words = old;
    runs->chosen->novelties = runs->route.gpu->branches.novelties;
    return !is_captured;
}

static bool replays(const struct runs *runs)
{
    const word_list *kept = &runs->chosen->words;
    return runs->chosen->novelties == runs->route.gpu->branches.novelties && kept->count == runs->words.count &&
           memcmp(kept->items, runs->words.items, (size_t)kept->count * sizeof *kept->items) == 0;
}

bool run_prepare(struct flight *first)
{
    struct launcher *launcher = first->launcher;
    struct gpu *gpu = launcher->gpu;
    struct runs *runs = &launcher->runs;
    int count = first->run_length, has_failed = 0;
    runs->route = (struct route){gpu, runs->turns, count, plan_turns(first, runs->turns), call_member, first};
    runs->chosen = NULL;
    runs->was_refused = false;
    if ((count < SHORTEST_GRAPH && runs->route.branch_count == 1) || !route_prepare(&runs->route))
        return false;
    struct run_graph run = {0};
    if (count >= SHORTEST_GRAPH && !peek(&runs->is_refused) && describe(first, runs, &run))
        runs->chosen = choose(launcher, &run);
    runs->debt = fmax(runs->debt - (runs->chosen ? count : (double)count / DIRECT_SHARE), -CREDIT);
    if (!runs->chosen)
        return true;
    runs->chosen->used_at = ++runs->sent;
    if (replays(runs))
        poke(&runs->replayed_tasks, peek(&runs->replayed_tasks) + (uint64_t)count);
    else
        gpu_did(gpu, gpu->driver->launch(gpu->device, gpu->streams[0].handle, capture, runs, &has_failed));
    if ((runs->was_refused = has_failed))
        runs->chosen = NULL;
    return true;
}

/* A capture that failed where a direct run does not was CUDA's refusal, and that may also have hit the program. */
void run_enqueue(struct flight *first)
{
    struct gpu *gpu = first->launcher->gpu;
    struct runs *runs = &first->launcher->runs;
    if (runs->chosen) {
        gpu_did(gpu, gpu->driver->graphs->launch(gpu->device, first->stream->handle, runs->chosen->executable, first));
        poke(&runs->graph_tasks, peek(&runs->graph_tasks) + (uint64_t)first->run_length);
    } else if (route_run(&runs->route) == 0 && runs->was_refused && !gpu_is_lost(gpu)) {
        poke(&runs->is_refused, true);
        error_set("CUDA refused to capture the tasks from \"%s\" on, so gpu %d now launches kernels one by one; check "
                  "that `is_capturable` kernels keep their promises, and that no thread calls cudaDeviceSynchronize() "
                  "meanwhile; or set HEDDLE_GRAPHS=never",
                  first->task->type->name, gpu->index);
        warning_add(&gpu->devices->graph->failures, heddle_error());
    }
}

void runs_destroy(struct launcher *launcher)
{
    struct runs *runs = &launcher->runs;
    for (struct run_graph *graph = runs->graphs; graph < runs->graphs + KEPT_GRAPHS && graph->used_at; graph++) {
        drop_executable(graph, launcher->gpu);
        free(graph->words.items);
    }
    free(runs->words.items);
}
