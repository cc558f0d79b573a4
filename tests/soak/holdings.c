/* Asks /proc and malloc. */
#include "tests/soak/holdings.h"

#include "tests/support/check.h"

#include <glob.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

/* The C library keeps some small blocks, and stacks of threads that have ended, and CUDA has caches of its own. */
#define RESIDENT_SLACK ((rig->is_real ? 64 : 8) * MIB)
#define HEAP_SLACK (rig->is_real ? 16 * MIB : 512 * KIB)

static size_t count_files(const char *pattern)
{
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t resident_bytes(void)
{
    char line[256], *second;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(file);
    assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    assert_true(strtoull(line, &second, 10) > 0);
    return strtoull(second, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

struct holdings holdings_now(void)
{
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    return (struct holdings){resident_bytes(), heap.uordblks + heap.hblkhd, count_files("/proc/self/fd/*"),
                             count_files("/proc/self/task/*")};
}

void holdings_print(const char *when, struct holdings holdings)
{
    printf("%s: %zu KiB resident, %zu KiB of heap in use, %zu descriptors, %zu threads\n", when,
           holdings.resident / KIB, holdings.heap / KIB, holdings.descriptors, holdings.threads);
}

void holdings_check(struct holdings before)
{
    EVENTUALLY(holdings_now().threads <= before.threads); /* A joined thread stays listed for a moment. */
    const struct holdings now = holdings_now();
    holdings_print("at the end", now);
    assert_in_range(now.descriptors, 0, before.descriptors);
    if (IS_SANITIZED) /* A sanitizer keeps freed memory, and looks for leaks itself. */
        return;
    assert_in_range(now.heap, 0, before.heap + HEAP_SLACK);
    assert_in_range(now.resident, 0, before.resident + RESIDENT_SLACK);
}
