/* The slow halves of locks and sleeps, on Linux futexes. */
#include "base/sync.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void futex_sleep(atomic_uint *word, unsigned value, double seconds)
{
    struct timespec timeout = {.tv_sec = (time_t)seconds};
    timeout.tv_nsec = (long)((seconds - (double)timeout.tv_sec) * 1e9);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, seconds < 0 ? NULL : &timeout, NULL, 0);
}

void futex_wake(atomic_uint *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

#if defined(__x86_64__)
#define PAUSE "pause"
#elif defined(__aarch64__)
#define PAUSE "isb"
#else
#define PAUSE ""
#endif

void spin_pause(unsigned times)
{
    while (times-- > 0)
        __asm__ volatile(PAUSE);
}

void lock_contend(struct lock *lock)
{
    for (unsigned round = 1; round <= 32; round++) {
        spin_pause(round);
        if (peek(&lock->state) == LOCK_FREE && lock_try(lock))
            return;
    }
    while (atomic_exchange(&lock->state, LOCK_AWAITED) != LOCK_FREE)
        futex_sleep(&lock->state, LOCK_AWAITED, -1);
}

bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument, const char *name)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool has_started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_setname_np(*thread, name);
    return has_started;
}
