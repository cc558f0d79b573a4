/* Reads a file's top level, its machine and its copies. */
#include "tools/timeline/read.h"

#include "tools/timeline/parse.h"
#include "tools/timeline/reader.h"
#include "tools/timeline/workflow.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void read_setting(struct timeline *timeline, struct entry *entry)
{
    int version = take_integer(entry, KEY_version, 1, INT_MAX, TIMELINE_VERSION);
    if (version > TIMELINE_VERSION)
        entry_refuse(entry, KEY_version, "the format is version %d, and this Heddle reads up to %d; use a newer one",
                     version, TIMELINE_VERSION);
    if (entry_has(entry, KEY_sched))
        timeline->sched = take_copy(entry, KEY_sched, NULL);
    if (entry_has(entry, KEY_duration))
        timeline->duration = take_time(entry, KEY_duration);
    timeline->pending_window = take_size(entry, KEY_pending_window, timeline->pending_window);
    timeline->lost = take_size(entry, KEY_lost, timeline->lost);
}

static void read_worker(struct timeline *timeline, struct entry *entry)
{
    struct recorded_worker worker = {.device = take_integer(entry, KEY_device, 0, HEDDLE_MAX_GPUS, 0),
                                     .sm = take_sm(entry),
                                     .speed = take_number(entry, KEY_speed),
                                     .memory = take_size(entry, KEY_memory, 0),
                                     .budget = take_size(entry, KEY_budget, 0),
                                     .is_virtual = take_flag(entry, KEY_virtual)};
    worker.speed = worker.speed > 0 ? worker.speed : 1;
    if (worker.device != timeline->gpu_count + 1 && (worker.device > 0 || timeline->gpu_count > 0))
        entry_refuse(entry, KEY_device,
                     "the workers must be the CPUs, all of device 0, and then devices 1, 2 and so on");
    if (worker.device == 0 && timeline->cpu_count == HEDDLE_MAX_CPUS)
        entry_refuse(entry, NO_KEY, "there are more CPU workers than the limit of %d", HEDDLE_MAX_CPUS);
    if (KEEP(entry, timeline->workers, worker))
        timeline->workers.items[timeline->workers.count - 1].model = take_copy(entry, KEY_model, "");
    timeline->cpu_count += worker.device == 0;
    timeline->gpu_count += worker.device > 0;
}

static int take_end(struct reader *reader, struct entry *entry, enum key key)
{
    int device = take_demanded(entry, key, &reader->device, HEDDLE_MAX_GPUS);
    if (device == NO_INDEX)
        entry_refuse(entry, key, "\"%s\" is missing; give the device's number", key_word(key));
    return device;
}

static void read_link(struct reader *reader, struct entry *entry)
{
    struct recorded_link link = {.from = take_end(reader, entry, KEY_from),
                                 .to = take_end(reader, entry, KEY_to),
                                 .latency = take_time(entry, KEY_latency),
                                 .bandwidth = take_number(entry, KEY_bandwidth),
                                 .is_measured = take_flag(entry, KEY_measured),
                                 .copies = take_size(entry, KEY_copies, 0),
                                 .bytes = take_size(entry, KEY_bytes, 0)};
    (void)KEEP(entry, reader->timeline->links, link);
}

static void read_copy(struct reader *reader, struct entry *entry)
{
    struct recorded_copy copy = {.from = take_end(reader, entry, KEY_from),
                                 .to = take_end(reader, entry, KEY_to),
                                 .start = take_time(entry, KEY_start),
                                 .end = take_time(entry, KEY_end),
                                 .bytes = take_size(entry, KEY_bytes, 0),
                                 .is_staged = take_flag(entry, KEY_staged),
                                 .call = (float)take_time(entry, KEY_call)};
    if (copy.start < 0 || copy.end < copy.start)
        entry_refuse(entry, NO_KEY, "a copy needs a \"start\", and an \"end\" that is not before it");
    (void)KEEP(entry, reader->timeline->copies, copy);
}

static void read_occupancy(struct reader *reader, struct entry *entry)
{
    struct occupancy level = {take_end(reader, entry, KEY_device), take_time(entry, KEY_at),
                              take_size(entry, KEY_bytes, 0)};
    if (level.at < 0)
        entry_refuse(entry, NO_KEY, "an entry of \"occupancy\" needs \"at\", its time");
    (void)KEEP(entry, reader->timeline->occupancy, level);
}

static void read_entry(struct entry *entry, void *argument)
{
    struct reader *reader = argument;
    if (entry->list == KEY_graph)
        read_graph_entry(reader, entry);
    else if (entry->list == KEY_copies)
        read_copy(reader, entry);
    else if (entry->list == KEY_occupancy)
        read_occupancy(reader, entry);
    else if (entry->list == KEY_links)
        read_link(reader, entry);
    else if (entry->list == KEY_workers)
        read_worker(reader->timeline, entry);
    else
        read_setting(reader->timeline, entry);
}

static bool is_met(struct demand demand, int count, const char *what, struct read_error *error)
{
    if (demand.index >= count)
        snprintf(error->text, sizeof error->text, "line %zu: \"workers\" has no %s %d", demand.line, what,
                 demand.index);
    return demand.index < count;
}

bool timeline_read(FILE *stream, struct timeline *timeline, struct read_error *error)
{
    *timeline = (struct timeline){.duration = -1};
    struct reader reader = {.timeline = timeline,
                            .names = {json_object(), json_object(), json_object()},
                            .groups = json_object(),
                            .worker.index = NO_INDEX,
                            .device.index = NO_INDEX};
    bool is_read = entries_read(stream, error, read_entry, &reader) &&
                   is_met(reader.worker, timeline->workers.count, "worker", error) &&
                   is_met(reader.device, timeline->gpu_count + 1, "device", error);
    for (int space = 0; space < SPACES; space++)
        json_decref(reader.names[space]);
    json_decref(reader.groups);
    free(reader.data.items);
    free(reader.is_released.items);
    free(reader.stack.items);
    if (!is_read)
        timeline_free(timeline);
    return is_read;
}

bool timeline_load(const char *path, struct timeline *timeline)
{
    struct read_error error;
    FILE *stream = fopen(path, "re");
    bool is_read = stream && timeline_read(stream, timeline, &error);
    if (stream && !is_read && error.is_foreign && fseek(stream, 0, SEEK_SET) == 0)
        is_read = workflow_read(stream, timeline, &error);
    if (is_read && !share_gpu_time(timeline)) {
        timeline_free(timeline);
        error = (struct read_error){.text = "memory ran out"};
        is_read = false;
    }
    if (!is_read)
        fprintf(stderr, "heddle: %s: %s\n", path, stream ? error.text : strerror(errno));
    if (stream)
        fclose(stream);
    return is_read;
}
