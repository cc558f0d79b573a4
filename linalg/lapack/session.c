/* Starts the runtime, has the GPUs load what a routine needs, and gives up for good at the first failure. */
#include "linalg/lapack/session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* What it takes to make CUDA's context and load its libraries, and then to load the kernels of a further routine. */
#define START_SECONDS 1.0
#define ROUTINE_SECONDS 0.4

enum { TRIAL_SIZE = 1024, TRIAL_TILE = 256 };

size_t forced_tile;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over these two. */
static heddle_runtime *runtime;
static heddle_linalg *linalgs[ELEMENTS];
static _Thread_local bool has_lock;

static atomic_bool has_begun, is_over, is_preparing, is_ready[ROUTINES][ELEMENTS];
static _Atomic double missed[ROUTINES][ELEMENTS];

void session_warn(const char *format, ...)
{
    const char *quiet = secure_getenv("HEDDLE_QUIET");
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!quiet || !*quiet || !strchr("1yYtT", *quiet))
        fprintf(stderr, "heddle: warning: %s\n", text);
}

bool session_is_over(void)
{
    return is_over;
}

static void take_lock(void)
{
    has_begun = true;
    pthread_mutex_lock(&lock);
    has_lock = true;
}

static void give_lock(void)
{
    has_lock = false;
    pthread_mutex_unlock(&lock);
}

static void stop(void)
{
    is_over = true;
    if (runtime && heddle_stop(runtime))
        session_warn("%s", heddle_error());
    runtime = NULL;
    for (int i = 0; i < ELEMENTS; i++) {
        heddle_linalg_destroy(linalgs[i]);
        linalgs[i] = NULL;
    }
}

static void stop_at_exit(void)
{
    if (is_over || has_lock) /* A signal's handler may exit in the middle of a call. */
        return;
    take_lock();
    stop();
    give_lock();
}

static bool give_up(void)
{
    session_warn("BLAS and LAPACK go on without Heddle: %s", heddle_error());
    stop();
    return false;
}

/* Neither the runtime nor CUDA survives a fork. */
static void leave_to_parent(void)
{
    is_over = is_over || has_begun;
}

__attribute__((constructor(101))) static void read_settings(void)
{
    const char *text = secure_getenv("HEDDLE_LAPACK_TILE");
    pthread_atfork(NULL, NULL, leave_to_parent);
    if (!text || !*text)
        return;
    char *end;
    long long tile = strtoll(text, &end, 10);
    if (*end || tile < 1)
        session_warn("HEDDLE_LAPACK_TILE is ignored: it takes a whole number from 1, not \"%.40s\"", text);
    else
        forced_tile = (size_t)tile;
}

/* The program does not know of these threads, so they must get none of its signals. */
static void block_signals(sigset_t *former)
{
    sigset_t signals;
    sigfillset(&signals);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0}; *fault; fault++)
        sigdelset(&signals, *fault);
    pthread_sigmask(SIG_BLOCK, &signals, former);
}

static bool provide(heddle_element element)
{
    if (!is_over && !runtime) {
        sigset_t former;
        block_signals(&former);
        heddle_status status = heddle_start(NULL, &runtime);
        pthread_sigmask(SIG_SETMASK, &former, NULL);
        if (status)
            return give_up();
        if (!forced_tile && heddle_worker_count(runtime, HEDDLE_GPU) == 0)
            stop();
    }
    if (is_over || linalgs[element])
        return !is_over;
    const heddle_linalg_desc desc = {.element = element, .tile = forced_tile};
    return heddle_linalg_create(runtime, &desc, &linalgs[element]) ? give_up() : true;
}

/* CUDA's libraries register their own clean-up as they are first used, and the runtime must stop before that. */
static void note_ready(const struct request *request)
{
    if (!atomic_exchange(&is_ready[request->routine][request->element], true))
        atexit(stop_at_exit);
}

/* The call on matrices of its own, on GPUs alone. That also shows whether they work, while nothing is at stake. */
static bool try_on_gpus(struct request trial)
{
    const size_t size = element_size(trial.element), matrix = (size_t)TRIAL_SIZE * TRIAL_SIZE * size;
    const union number one = number_of(trial.element, 1);
    const heddle_linalg_desc desc = {trial.element, HEDDLE_GPU, .tile = TRIAL_TILE};
    char *memory = calloc(3 * matrix + (TRIAL_SIZE + 1) * size, 1);
    heddle_linalg *linalg = NULL;
    if (!memory)
        return heddle_fail(0, "%s", strerror(ENOMEM));
    struct block *matrices[] = {&trial.a, &trial.b, &trial.c};
    for (size_t i = 0; i < 3; i++)
        *matrices[i] = (struct block){memory + i * matrix, TRIAL_SIZE, TRIAL_SIZE, TRIAL_SIZE};
    trial.vector = memory + 3 * matrix;
    trial.info = (int *)(memory + 3 * matrix + TRIAL_SIZE * size);
    for (size_t i = 0; i < TRIAL_SIZE; i++) {
        memcpy(memory + i * (TRIAL_SIZE + 1) * size, &one, size);
        ((int *)trial.vector)[i] = (int)i + 1;
    }
    enum outcome outcome =
        heddle_linalg_create(runtime, &desc, &linalg) ? FAILED : request_run(&trial, runtime, linalg);
    heddle_linalg_destroy(linalg);
    free(memory);
    return outcome == DONE || outcome == REFUSED;
}

static void prepare(const struct request *request)
{
    take_lock();
    if (provide(request->element) && !is_ready[request->routine][request->element] && !try_on_gpus(*request))
        give_up();
    note_ready(request);
    give_lock();
}

static void *prepare_in_background(void *request)
{
    prepare(request);
    free(request);
    is_preparing = false;
    return NULL;
}

static void begin_preparing(const struct request *request)
{
    struct request *copy = malloc(sizeof *copy);
    pthread_t thread;
    sigset_t former;
    has_begun = true;
    atexit(stop_at_exit); /* An exit waits for the thread. */
    block_signals(&former);
    if (copy && (*copy = *request, pthread_create(&thread, NULL, prepare_in_background, copy) == 0))
        pthread_detach(thread);
    else
        free(copy); /* So `is_preparing` stays, and only calls that pay for the start by themselves bring it about. */
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

bool session_prepare(const struct request *request, double saving)
{
    double price = has_begun && !is_preparing ? ROUTINE_SECONDS : START_SECONDS;
    _Atomic double *sum = &missed[request->routine][request->element];
    if (is_ready[request->routine][request->element])
        return !is_preparing || saving > ROUTINE_SECONDS;
    if (saving > price) {
        prepare(request);
        return true;
    }
    *sum = *sum + saving; /* Threads may lose each other's; += would need libatomic. */
    if (*sum > price && !atomic_exchange(&is_preparing, true))
        begin_preparing(request);
    return false;
}

bool session_run(const struct request *request)
{
    enum outcome outcome = REFUSED;
    take_lock();
    if (provide(request->element))
        outcome = request_run(request, runtime, linalgs[request->element]);
    note_ready(request);
    if (outcome == SPOILT) {
        session_warn("a call of BLAS or LAPACK failed half way, so its results are NaN: %s", heddle_error());
        request_spoil(request);
        stop();
    } else if (outcome == FAILED) {
        give_up();
    }
    give_lock();
    return outcome == DONE || outcome == SPOILT;
}
