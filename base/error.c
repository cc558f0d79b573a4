/* Status names, and the calling thread's last error message. */
#include "base/error.h"

#include <stdarg.h>
#include <string.h>

static _Thread_local char message[ERROR_SIZE];
static _Thread_local int kernel_code, explained_code;

int heddle_fail(int code, const char *format, ...)
{
    char text[ERROR_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    if (format)
        vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    return kernel_code = explained_code = code;
}

bool error_take_explanation(int code)
{
    bool explains = explained_code == code;
    explained_code = 0;
    return explains;
}

void error_set_code(int code)
{
    kernel_code = code;
}

int heddle_error_code(void)
{
    return kernel_code;
}

void error_save(struct saved_error *saved)
{
    memcpy(saved->message, message, strlen(message) + 1);
    saved->code = kernel_code;
}

void error_restore(const struct saved_error *saved)
{
    memcpy(message, saved->message, strlen(saved->message) + 1);
    kernel_code = saved->code;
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
