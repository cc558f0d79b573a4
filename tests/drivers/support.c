/* What the drivers' tests share. */
#include "tests/drivers/support.h"

#include <sys/mman.h>
#include <unistd.h>

int unset_variables(void **state)
{
    (void)state;
    char name[64];
    for (size_t i = 0; heddle_setting_help(i) != NULL; i++)
        if (sscanf(heddle_setting_help(i), "%63[^=]", name) != 1 || unsetenv(name) != 0)
            return -1;
    return unsetenv("HWLOC_SYNTHETIC") | unsetenv("HWLOC_XMLFILE");
}

void assert_has(const char *whole, const char *part)
{
    if (strstr(whole, part) == NULL)
        fail_msg("\"%s\" is not in: %s", part, whole);
}

const char *file_with(const char *text)
{
    static char path[32];
    static int file = -1;
    if (file < 0)
        file = memfd_create("text", 0);
    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(pwrite(file, text, strlen(text), 0), strlen(text));
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}
