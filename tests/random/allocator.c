/* The wrappers. Blocks are listed, not just counted, since free() also gets those that other libraries allocated. */
#include "tests/random/allocator.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LIVE = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t asked, first_to_fail, last_to_fail;
static size_t live_count;
static void *live[MAX_LIVE];

void allocator_fail(size_t first, size_t last)
{
    pthread_mutex_lock(&lock);
    asked = 0;
    first_to_fail = first;
    last_to_fail = last;
    pthread_mutex_unlock(&lock);
}

bool allocator_mend(void)
{
    pthread_mutex_lock(&lock);
    bool has_failed = asked >= first_to_fail;
    last_to_fail = 0;
    pthread_mutex_unlock(&lock);
    return has_failed;
}

size_t allocator_live(void)
{
    pthread_mutex_lock(&lock);
    size_t count = live_count;
    pthread_mutex_unlock(&lock);
    return count;
}

static bool is_refused(void)
{
    pthread_mutex_lock(&lock);
    asked++;
    bool refused = asked >= first_to_fail && asked <= last_to_fail;
    pthread_mutex_unlock(&lock);
    if (refused)
        errno = ENOMEM;
    return refused;
}

static void *listed(void *block)
{
    pthread_mutex_lock(&lock);
    if (live_count == MAX_LIVE) {
        fputs("too many live blocks to list\n", stderr);
        abort();
    }
    if (block)
        live[live_count++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void *unlisted(void *block)
{
    pthread_mutex_lock(&lock);
    size_t i = live_count;
    while (i > 0 && live[i - 1] != block)
        i--;
    if (i > 0)
        live[i - 1] = live[--live_count];
    pthread_mutex_unlock(&lock);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *block);

void *__wrap_malloc(size_t size)
{
    return is_refused() ? NULL : listed(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : listed(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    return is_refused() ? NULL : listed(__real_realloc(unlisted(block), size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return is_refused() ? NULL : listed(__real_aligned_alloc(alignment, size));
}

char *__wrap_strdup(const char *text)
{
    return is_refused() ? NULL : listed(__real_strdup(text));
}

void __wrap_free(void *block)
{
    __real_free(unlisted(block));
}
/* NOLINTEND(bugprone-reserved-identifier) */
