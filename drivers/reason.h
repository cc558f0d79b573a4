/* Why a device's calls failed, kept for last_error(). Any thread. */
#ifndef DRIVERS_REASON_H
#define DRIVERS_REASON_H

#include <pthread.h>
#include <stdbool.h>

struct reason {
    pthread_mutex_t lock; /* Starts as PTHREAD_MUTEX_INITIALIZER. */
    bool is_final;
    char text[256];
};

/* The first final reason stays. One that is not, such as a refusal to pin, gives way to the next. */
void reason_set(struct reason *reason, bool is_final, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
void reason_get(struct reason *reason, char text[256]);

#endif
