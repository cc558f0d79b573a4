/* The compiled kernels that the Python package's tests load. */
#include <stddef.h>

/* Adds 1000 * line + place to each element, so that a wrong layout shows. */
void mark(size_t lines, size_t length, double *a, size_t stride)
{
    for (size_t line = 0; line < lines; line++)
        for (size_t place = 0; place < length; place++)
            a[line * stride + place] += (double)(1000 * line + place);
}

int put(long value, long *target)
{
    *target = value;
    return value < 0 ? (int)-value : 0;
}
