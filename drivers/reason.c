/* Why a device's calls failed. */
#include "drivers/reason.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void reason_set(struct reason *reason, bool is_final, const char *format, ...)
{
    pthread_mutex_lock(&reason->lock);
    if (!reason->is_final) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(reason->text, sizeof reason->text, format, arguments);
        va_end(arguments);
        reason->is_final = is_final;
    }
    pthread_mutex_unlock(&reason->lock);
}

void reason_get(struct reason *reason, char text[256])
{
    pthread_mutex_lock(&reason->lock);
    memcpy(text, reason->text, sizeof reason->text);
    pthread_mutex_unlock(&reason->lock);
}
