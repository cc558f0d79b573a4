/* The promise: however long it goes on, nothing hangs, leaks or differs from running in order.
 * Usage: test-soak RIG SECONDS [FIRST_SEED], or test-soak RIG starts [COUNT [FIRST_SEED]] for many brief runtimes. */
#include "tests/random/step.h"
#include "tests/soak/holdings.h"
#include "tests/soak/round.h"
#include "tests/support/check.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>
#include <time.h>

enum { SECONDS_BETWEEN_REPORTS = 60 };

static struct {
    bool counts_starts;
    uint64_t amount, first; /* Of starts, or else of seconds. */
} wanted;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void report(const struct tally *tally, double seconds)
{
    printf("%.0f s: %" PRIu64 " starts, %" PRIu64 " scripts, %" PRIu64 " tasks: %" PRIu64 " failed, %" PRIu64
           " cancelled, %zu deferred\n",
           seconds, tally->starts, tally->scripts, tally->tasks, tally->failed, tally->cancelled,
           (size_t)step_counts.deferred);
    printf("  GPUs lost: %" PRIu64 " at a launch, %" PRIu64 " at a copy; %" PRIu64 " allocations refused; %" PRIu64
           " starts with a failing call or too little memory\n",
           tally->lost_to_launches, tally->lost_to_copies, tally->refused_allocations, tally->faulty_rounds);
    printf("  %" PRIu64 " evictions, %" PRIu64 " trims, %" PRIu64 " hand-offs, %" PRIu64 " traces saved, %" PRIu64
           " submits refused\n",
           tally->evictions, tally->trims, tally->hand_offs, tally->saves, tally->refused_submits);
}

/* Libraries set themselves up on first use, so growth counts from a tenth of the way. */
TEST(nothing_hangs_leaks_or_differs)
{
    struct tally tally = {0};
    struct holdings warm = {0};
    double start = now(), next_report = SECONDS_BETWEEN_REPORTS, done;
    holdings_print("at the start", holdings_now());
    do {
        round_run(wanted.first + tally.starts, wanted.counts_starts, &tally);
        done = wanted.counts_starts ? (double)tally.starts : now() - start;
        if (!warm.threads && done >= (double)wanted.amount / 10)
            holdings_print("after a tenth", warm = holdings_now());
        if (now() - start >= next_report) {
            report(&tally, now() - start);
            holdings_print("  holding", holdings_now());
            next_report += SECONDS_BETWEEN_REPORTS;
        }
    } while (done < (double)wanted.amount);
    report(&tally, now() - start);
    holdings_check(warm);
}

int main(int argc, char **argv)
{
    const char *usage = "test-soak RIG SECONDS [FIRST_SEED], or test-soak RIG starts [COUNT [FIRST_SEED]]";
    mallopt(M_ARENA_MAX, 1); /* Only the first arena gives all its free memory back. */
    rig_choose(argv[1]);
    wanted.counts_starts = argc > 2 && strcmp(argv[2], "starts") == 0;
    wanted.amount = number_argument(argc, argv, usage, 2 + wanted.counts_starts, wanted.counts_starts ? 1000 : 1);
    wanted.first = number_argument(argc, argv, usage, 3 + wanted.counts_starts, 0);
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_hangs_leaks_or_differs)};
    return cmocka_run_group_tests_name("soak", tests, NULL, NULL) != 0;
}
