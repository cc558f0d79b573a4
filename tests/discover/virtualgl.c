/* Stands in for VirtualGL's preloaded library, by the one call that gives it away. */
#include <stddef.h>

const char *glXGetClientString(void *display, int name)
{
    return display && name == 1 ? "VirtualGL" : NULL;
}
