/* Stands in for twins.cu in a build without a CUDA compiler, where the rigs with a real card are skipped. */
#include "tests/support/twins.h"

bool twins_open_card(void)
{
    return false;
}

int *twins_gate(void)
{
    return NULL;
}

void *twins_allocate(size_t bytes)
{
    (void)bytes;
    return NULL;
}

void twins_free(void *memory)
{
    (void)memory;
}

void twins_copy(void *to, const void *from, size_t bytes)
{
    (void)to, (void)from, (void)bytes;
}

heddle_stream twins_stream(bool is_second)
{
    (void)is_second;
    return NULL;
}

int twin_basic(heddle_stream stream, const struct basic *basic, const int *gate, struct verdict verdict)
{
    (void)stream, (void)basic, (void)gate, (void)verdict;
    return -1;
}

int twin_step(heddle_stream stream, const struct step *step, struct verdict verdict)
{
    (void)stream, (void)step, (void)verdict;
    return -1;
}

int twin_member(heddle_stream stream, const struct basic *basic, void *const *target, void *const *source)
{
    (void)stream, (void)basic, (void)target, (void)source;
    return -1;
}

int twin_synchronize(heddle_stream stream)
{
    (void)stream;
    return -1;
}
