/* The policy `model`. Every scarce thing is a queue, and a task goes where it adds least to the end of the program.
 *
 *   estimate.c  how long a task takes on each device      plan.h     in what order, and how soon each is needed
 *   offer.h     what it would cost there                  backlog.h  what each device has been given
 *   choice.c    where it goes                             trial.h    when to find out what is not known
 *   place.c     giving, holding and taking back           bypass.c   which tasks are not worth all that
 *   model.c     the hooks */
#ifndef SCHED_MODEL_MODEL_H
#define SCHED_MODEL_MODEL_H

#include "backlog.h"

#include <math.h>
#include <stdatomic.h>

/* What a GPU's thread spends on a launch or a copy, and on a task in a batch; and the time from one device's end of a
 * task until another has begun on the next. All are an H200's. */
#define LAUNCH_SECONDS 4e-6
#define BATCHED_SECONDS 1.2e-6
#define HANDOFF_SECONDS 15e-6
#define FASTEST_PACE 0.125e-9  /* A core's seconds for each byte of a task's data, at the least. */
#define UNKNOWN_SECONDS 100e-6 /* On the fastest device, of a task that has run nowhere. */

enum { MOST_DEVICES = 1 + HEDDLE_MAX_GPUS, KINDS = 61, NO_DEVICE = -1 };

/* A GPU, or all the CPU workers together. */
struct device {
    heddle_worker *worker; /* The first. */
    int gpu, workers;
    double speed;
    struct backlog backlog;
    double next_look, pause; /* For other devices' work. */
    double stake, staked_at; /* What its latest trial was expected to lose. */
    uint16_t blind[KINDS];   /* Its part of each kind's. */
    uint16_t trials[KINDS];  /* Tasks that it has only so that the models learn. */
};

/* The tasks of a kernel; or of several, whose names have the same hash. */
struct kind {
    double count;     /* Submitted so far. */
    double first_at;  /* When the first was to be placed with no known time; 0 before. */
    unsigned answers; /* Tasks that have ended where no time was known. */
    unsigned blind;   /* On devices now, with no known time there. */
};

/* What the policy keeps in each data's room. */
struct usage {
    uint32_t tasks, writes; /* Pending, and those of them that write it. */
    /* The sums of their pulls. A task that gains less from its side than crossing costs follows the others, */
    float pulls[SIDES], followers;
    float gain;           /* to where they gain most together. */
    uint32_t depth;       /* Of the last to write it. */
    bool is_with_batches; /* A task with no entry has lately taken it to the GPU. */
};

struct model {
    heddle_runtime *runtime;
    bool is_calibrating;
    int gpu_count, device_count;    /* The CPUs come last, so that ties go to a GPU. */
    double link_latency, link_pace; /* Seconds for a copy to the first GPU and for each byte, as of the start. */
    double now;

    /* The graph's width is its recent tasks over the length of their longest chain. */
    double recent_tasks, recent_depth;
    uint32_t depth, floor; /* Of the longest chain so far; and as of the program's last wait. */

    double allowance;         /* Seconds that trials may still lose. */
    double forgone;           /* What the GPUs would have saved on tasks for which they would have to set up, */
    double setup_wanted_at;   /* when the first of those came, */
    bool has_waited;          /* and whether the program has waited since. */
    atomic_size_t long_count; /* Pending tasks that are not tiny. */
    int gpu_spell;            /* Above 0 from an untracked task for a GPU until several others have come in a row. */
    int cpu_spell;            /* Tasks that were lately left to the CPUs, */
    double longest_left;      /* and the longest one's seconds. */
    size_t retired, plans, corrected_guesses;
    uint64_t evictions;
    size_t crowded_until; /* A count of retired tasks. */
    struct entry *held;   /* Linked by `next`. */
    double timer_pause;
    struct kind kinds[KINDS];
    struct plan plan;
    struct device devices[];
};

/* A task's seconds on each device; infinite where it does not fit. */
struct estimate {
    double run[MOST_DEVICES];
    uint64_t guessed; /* Devices of which the models know nothing. */
    int fitting;      /* How many fit, */
    int favourite;    /* and if any do, the one that would do such tasks fastest. */
    int best_gpu;     /* Or NO_DEVICE. */
    double gpus;      /* How many of that one all the GPUs are worth. */
    double launch;    /* The time of its thread. */
    double setup;     /* What that GPU would have to spend first. */
    double bytes;
    double gain; /* The same in seconds a task. */
    double pull; /* How much the GPUs alone would outdo the CPUs alone on such tasks, from -1 to 1. */
    bool is_batched;
};

struct choice {
    struct entry *entry;
    int device;
    float use[QUEUES];
    bool is_trial;
};

/* Unlike fmax() and fmin(), these are inlined. */
static inline double larger(double a, double b)
{
    return a > b ? a : b;
}

static inline double smaller(double a, double b)
{
    return a < b ? a : b;
}

static inline enum side side_of(const struct model *model, int device)
{
    return device < model->gpu_count ? GPU_SIDE : CPU_SIDE;
}

static inline bool has_device(uint64_t devices, int device)
{
    return devices >> device & 1;
}

static inline bool is_guessed(const struct estimate *estimate, int device)
{
    return has_device(estimate->guessed, device);
}

/* For a task that both sides fit: whether it has run on neither. */
static inline bool is_unknown(const struct model *model, const struct estimate *estimate)
{
    return is_guessed(estimate, model->gpu_count) && is_guessed(estimate, estimate->best_gpu);
}

static inline uint8_t kind_of(const heddle_sched_task *task)
{
    unsigned hash = 0;
    for (const char *letter = heddle_sched_name(task); *letter; letter++)
        hash = 31 * hash + (unsigned char)*letter;
    return (uint8_t)(hash % KINDS);
}

static inline double cpu_seconds(const struct model *model, const struct estimate *estimate)
{
    return model->device_count > model->gpu_count ? estimate->run[model->gpu_count] : INFINITY;
}

static inline bool favours_gpu(const struct model *model, const struct estimate *estimate)
{
    return estimate->fitting > 0 && side_of(model, estimate->favourite) == GPU_SIDE;
}

static inline struct usage *usage_of(heddle_sched_arg arg)
{
    return heddle_sched_data_room(arg.data);
}

/* ---- estimate.c ---- */

void estimate_task(const struct model *model, const heddle_sched_task *task, struct estimate *estimate);

/* Seconds between the ends of such tasks on a machine that runs only them, if a core takes `cpu` for one. */
double estimate_pace(const struct model *model, const heddle_sched_task *task, const struct estimate *estimate,
                     double cpu, bool with_gpus);

/* What its bytes suggest that a task with a guessed time takes on a core. */
double estimate_by_bytes(const struct estimate *estimate);

/* Counts a new task in the graph's width. */
void estimate_deepen(struct model *model, const heddle_sched_task *task);

/* Brings the entry up to date, and with it its data's usage. The second takes it out of that. */
void estimate_record(struct model *model, struct entry *entry, const struct estimate *estimate);
void estimate_forget(const struct model *model, struct entry *entry);

/* How many of the data's other tasks can be expected on each side. */
void estimate_others(const struct model *model, const struct entry *entry, heddle_sched_arg arg, double pulls[SIDES]);

/* ---- bypass.c ---- */

/* Each returns whether the task needs no entry. The first is the hook `ignores`. */
bool bypass_ignores(void *state, const heddle_sched_task *task);
bool bypass_at_a_glance(struct model *model, heddle_sched_task *task);
bool bypass_by_estimate(struct model *model, heddle_sched_task *task, const struct estimate *estimate);

/* Whether it is worth ordering, and with it all that are pending beside it. */
bool bypass_is_long(const struct model *model, const struct estimate *estimate);

/* ---- choice.c ---- */

/* At least one device must fit. */
struct choice choose_device(struct model *model, struct entry *entry, const struct estimate *estimate);

/* A task that is queued elsewhere and had better be the thief's. Its `entry` is NULL if there is none. */
struct choice choose_loot(struct model *model, int thief);

/* ---- place.c ---- */

/* Each is for a placeable task. The last returns false if it leaves the task to the first. */
void place(struct model *model, struct entry *entry);
void place_untracked(struct model *model, heddle_sched_task *task);
bool place_on_chain(struct model *model, struct entry *entry);

/* Looks at the held tasks again. */
void place_held(struct model *model);

/* Takes the task out of its device's books. */
void place_unbook(struct model *model, struct entry *entry);

/* Lets devices that run short take over what is queued elsewhere. Returns whether some are still short beside a queue.
 */
bool place_feed_the_hungry(struct model *model);

/* Takes back what is queued, and places it again in a new order. Unless what it went by `is_outdated`, only the most
 * urgent tasks may change their device. */
void place_anew(struct model *model, bool is_outdated);

#endif
