/* Short capturable tasks that come in quick succession are gathered on the first compute stream, and cut into runs. A
 * run goes out as one route: directly when it is new, and later as a graph, which is updated in place or replayed. */
#ifndef CORE_WORKERS_RUNS_H
#define CORE_WORKERS_RUNS_H

#include "core/workers/worker.h"

enum { LONGEST_RUN = 64, PRINT_BITS = 14, SIGHTING_BITS = 12, KEPT_GRAPHS = 128 };

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static inline uint64_t hash_shape(uint64_t hash, const heddle_view *view)
{
    return hash_mix(hash_mix(hash, view->rows ^ view->element_size << 48), view->columns ^ view->planes << 32);
}

typedef ARRAY(uint64_t) word_list;

/* A run's form is its kernels, shapes and order. Its content is all that its functions see. */
struct run_graph {
    uint64_t form, content; /* Hashes. */
    uint64_t used_at, novelties;
    bool is_kept;    /* For this content, which has come before. Otherwise it is updated for any run of its form. */
    word_list words; /* The content that it replays; none if it cannot. */
    struct driver_graph *executable;
};

struct runs {
    /* The launcher's. */
    int streak; /* Launches since it last had to wait for a task. */
    double idle_since;
    uint64_t first_open; /* From this number on, tasks are gathered and in no run yet. */
    int open_count;
    double open_seconds;
    /* A print stands for the latest few tasks. The more of them have come before, the higher the score. */
    uint64_t print;
    int score;
    uint16_t prints[1 << PRINT_BITS];

    /* Any thread. */
    alignas(CACHE_LINE) atomic_bool is_refused;
    alignas(CACHE_LINE) atomic_uint_least64_t graph_tasks, replayed_tasks;

    /* Whoever sends on the first stream. */
    struct route route;
    struct turn turns[LONGEST_RUN];
    struct run_graph *chosen;
    bool is_capturing, has_verdicts, was_refused;
    word_list words;
    double debt; /* In launches: what making graphs has cost, less what they have saved. */
    uint64_t sent;
    /* Apart, since in one table a run's form and content could push each other out in every round. */
    uint64_t seen_forms[1 << SIGHTING_BITS], seen_contents[1 << SIGHTING_BITS];
    struct run_graph graphs[KEPT_GRAPHS];
};

/* ---- The launcher's ---- */

/* Whether a task is of the kind, if it takes that long. Any thread. */
bool task_suits_runs(const struct task *task, const struct launcher *launcher, double seconds);

/* Whether to gather it now. */
bool runs_want(const struct launcher *launcher, const struct task *task);

/* Is told of each launch, and then of the task if it was gathered. */
void runs_count(struct runs *runs, const struct task *task);
void runs_gather(struct launcher *launcher, const struct task *task);

/* Makes a run of all that was gathered. When nothing could be issued, the second does so unless more seems to come. */
void runs_close(struct launcher *launcher);
void runs_pause(struct launcher *launcher);

void runs_destroy(struct launcher *launcher);

/* ---- Whoever sends, for the run that starts with this flight ---- */

/* Captures it if need be. False if its tasks must be sent one by one. */
bool run_prepare(struct flight *first);

/* If a function fails, the run ends with that task. */
void run_enqueue(struct flight *first);

#endif
