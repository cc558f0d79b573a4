/* Feeds bytes to the readers of Heddle's files, and aborts if one breaks its contract. */
#include "tests/models/fuzz.h"

#include "core/models/fit.h"
#include "core/models/record.h"
#include "drivers/sim/machine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))

static void check_estimates(const struct record *record)
{
    struct power_fit fit = {.size = 1000};
    for (size_t i = 0; i < record->count; i++) {
        const struct history *history = &record->series[i].history;
        if (history->count == 0)
            continue;
        struct summary summary = history_summary(history);
        REQUIRE(isfinite(summary.seconds) && summary.seconds > 0 && isfinite(summary.deviation));
        power_fit_add(&fit, &summary, history->count);
    }
    double exponent, latency = 0, bandwidth = 1;
    REQUIRE(isfinite(power_fit_solve(&fit, &exponent)) && isfinite(exponent));
    struct history copies[COPY_SIZES] = {0};
    record_copies(record, copies);
    link_fit(&copies[SMALL_COPIES], &copies[LARGE_COPIES], &latency, &bandwidth);
    REQUIRE(isfinite(latency) && latency >= 0 && isfinite(bandwidth) && bandwidth > 0);
}

/* What is written can be read, and merging a record with itself changes nothing. */
static void check_round_trip(struct record *record)
{
    char reason[REASON_SIZE];
    char *before = record_format(record);
    REQUIRE(before && record_parse(record, before, strlen(before), reason) == RECORD_OK);
    char *after = record_format(record);
    REQUIRE(after && strlen(before) == strlen(after));
    free(before);
    free(after);
}

bool fuzz_model_file(const char *text, size_t length)
{
    struct record record = {0};
    char reason[REASON_SIZE] = "";
    bool is_accepted = record_parse(&record, text, length, reason) == RECORD_OK;
    if (is_accepted) {
        check_estimates(&record);
        check_round_trip(&record);
    } else {
        REQUIRE(*reason && record.count == 0 && !record.has_subject);
    }
    record_free(&record);
    return is_accepted;
}

bool fuzz_machine_file(const char *text, size_t length)
{
    int file = memfd_create("machine", 0);
    REQUIRE(file >= 0 && write(file, text, length) == (ssize_t)length);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    static struct machine machine;
    heddle_status status = machine_read(path, &machine);
    close(file);
    if (status != HEDDLE_OK) {
        REQUIRE((status == HEDDLE_INVALID || status == HEDDLE_LIMIT) && strstr(heddle_error(), path));
        return false;
    }
    REQUIRE(machine.gpu_count >= 0 && machine.gpu_count <= HEDDLE_MAX_GPUS);
    REQUIRE(machine.cpus >= HEDDLE_NONE && machine.cpus <= HEDDLE_MAX_CPUS);
    for (int i = 0; i < machine.gpu_count; i++) {
        const struct card *card = &machine.gpus[i].card;
        REQUIRE(memchr(card->model, '\0', sizeof card->model) && card->memory > 0 && card->sm > 0);
        REQUIRE(card->speed > 0 && card->host_bandwidth > 0 && card->peer_bandwidth >= 0 && card->latency >= 0);
        REQUIRE(isfinite(card->speed) && isfinite(card->host_bandwidth) && isfinite(card->peer_bandwidth) &&
                isfinite(card->latency));
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_model_file((const char *)data, size);
    fuzz_machine_file((const char *)data, size);
    return 0;
}
