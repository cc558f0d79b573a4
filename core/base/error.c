/* Status names, and the calling thread's last error message. */
#include "core/base/error.h"

#include <stdarg.h>
#include <string.h>

static _Thread_local char message[ERROR_SIZE];

void error_set(const char *format, ...)
{
    char text[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *heddle_error(void)
{
    return message;
}

const char *heddle_status_name(heddle_status status)
{
#define NAME(status) [status] = #status
    static const char *const names[] = {NAME(HEDDLE_OK),          NAME(HEDDLE_INVALID),     NAME(HEDDLE_NO_MEMORY),
                                        NAME(HEDDLE_NO_WORKER),   NAME(HEDDLE_TASK_FAILED), NAME(HEDDLE_CANCELLED),
                                        NAME(HEDDLE_DEVICE_LOST), NAME(HEDDLE_TIMEOUT),     NAME(HEDDLE_BUSY),
                                        NAME(HEDDLE_LIMIT),       NAME(HEDDLE_BAD_POLICY),  NAME(HEDDLE_SYSTEM)};
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}
