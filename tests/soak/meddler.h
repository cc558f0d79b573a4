/* A thread that makes the calls which must change no result, while others play their scripts. */
#ifndef TESTS_SOAK_MEDDLER_H
#define TESTS_SOAK_MEDDLER_H

#include <heddle/heddle.h>
#include <pthread.h>
#include <stdatomic.h>

struct meddler {
    heddle_runtime *runtime;
    const char *trace; /* Where it saves the trace, if the run has one. */
    unsigned random;
    bool has_faults; /* Then a trim may fail. */
    /* Its own. */
    pthread_t thread;
    atomic_bool is_dismissed;
    uint64_t trims, saves;
    char objection[640]; /* Empty if it has none. */
};

void meddler_start(struct meddler *meddler);
void meddler_stop(struct meddler *meddler);

/* Objects unless the trace's file can be read back as a whole recording. */
void meddler_read_trace(struct meddler *meddler);

#endif
