/* Reads a machine file. */
#include "drivers/sim/machine.h"

#include "core/base/error.h"
#include "core/base/units.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- Values ---- */

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* A JSON number or the same in quotes; NaN for anything else. */
static long double number_of(const json_t *value)
{
    long double number = NAN;
    if (json_is_integer(value))
        return json_integer_value(value);
    if (json_is_real(value))
        return json_real_value(value);
    return parse_number(text_of(value), &number) ? number : NAN;
}

static bool read_whole(json_t *value, void *target)
{
    long double number = number_of(value);
    if (!(number >= 0 && number < 0x1p63L && number == floorl(number)))
        return false;
    *(uint64_t *)target = (uint64_t)number;
    return true;
}

static bool read_bytes(json_t *value, void *target)
{
    uint64_t bytes = 0;
    if (!read_whole(value, &bytes))
        return parse_bytes(text_of(value), target);
    *(size_t *)target = bytes;
    return true;
}

static bool read_speed(json_t *value, void *target)
{
    double *speed = target;
    *speed = (double)number_of(value);
    return *speed >= 1e-6 && *speed <= 1e9;
}

static bool read_sm(json_t *value, void *target)
{
    long double tenths = number_of(value) * 10;
    if (!(tenths >= 10 && tenths < 200 && fabsl(tenths - roundl(tenths)) < 1e-6))
        return false;
    *(int *)target = (int)lroundl(tenths);
    return true;
}

static bool read_rate(json_t *value, void *target)
{
    return parse_rate(text_of(value), target) && *(double *)target >= 1;
}

static bool read_seconds(json_t *value, void *target)
{
    return parse_seconds(text_of(value), target);
}

static bool read_name(json_t *value, void *target)
{
    const char *name = text_of(value);
    size_t length = 0;
    while ((unsigned char)name[length] >= ' ')
        length++;
    if (length == 0 || name[length] != '\0' || length >= sizeof((struct card){0}).model)
        return false;
    memcpy(target, name, length + 1);
    return true;
}

static bool read_flag(json_t *value, void *target)
{
    *(bool *)target = json_is_true(value);
    return json_is_boolean(value);
}

static bool read_list(json_t *value, void *target)
{
    *(json_t **)target = value;
    return json_is_array(value);
}

static bool read_object(json_t *value, void *target)
{
    *(json_t **)target = value;
    return json_is_object(value);
}

struct form {
    bool (*read)(json_t *value, void *target);
    const char *description;
};

static const struct form WHOLE = {read_whole, "a whole number, 0 or more"},
                         BYTES = {read_bytes, "a size such as \"80GiB\""},
                         SPEED = {read_speed, "a number from 0.000001 to 1000000000"},
                         SM = {read_sm, "a version from 1.0 to 19.9, such as \"9.0\""},
                         RATE = {read_rate, "a rate in bytes, not bits, such as \"50GB/s\""},
                         SECONDS = {read_seconds, "a time such as \"10us\""},
                         NAME = {read_name, "one line of text, of 1 to 127 bytes"}, FLAG = {read_flag, "true or false"},
                         LIST = {read_list, "a list in [ ]"}, OBJECT = {read_object, "an object in { }"};

/* ---- Objects ---- */

struct key {
    const char *name; /* NULL ends a table. */
    const struct form *form;
    void *target;
    bool is_required, is_seen;
};

static heddle_status refuse_key(const char *name, const struct key *keys)
{
    char known[128] = "";
    for (const struct key *key = keys; key->name != NULL; key++)
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", key > keys ? ", " : "", key->name);
    return fail(HEDDLE_INVALID, "unknown key \"%.80s\"; the keys here are %s", name, known);
}

static heddle_status read_keys(json_t *object, struct key *keys)
{
    if (!json_is_object(object))
        return fail(HEDDLE_INVALID, "it must be %s", OBJECT.description);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value)
    {
        struct key *key = keys;
        while (key->name != NULL && strcasecmp(key->name, name) != 0)
            key++;
        if (key->name == NULL)
            return refuse_key(name, keys);
        if (key->is_seen)
            return fail(HEDDLE_INVALID, "\"%s\" is given twice; keep one", key->name);
        key->is_seen = true;
        if (!key->form->read(value, key->target)) {
            char shown[80] = "";
            bool fits =
                json_dumpb(value, shown, sizeof shown - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)) < sizeof shown;
            return fail(HEDDLE_INVALID, "\"%s\" must be %s%s%s", key->name, key->form->description,
                        fits ? ", not " : "", fits ? shown : "");
        }
    }
    for (const struct key *key = keys; key->name != NULL; key++)
        if (key->is_required && !key->is_seen)
            return fail(HEDDLE_INVALID, "\"%s\" is missing; give %s", key->name, key->form->description);
    return HEDDLE_OK;
}

static heddle_status read_faults(json_t *object, struct faults *faults)
{
    struct key keys[] = {
        {"start", &FLAG, .target = &faults->start},          {"launch", &WHOLE, .target = &faults->launch},
        {"copy", &WHOLE, .target = &faults->copy},           {"call", &WHOLE, .target = &faults->call},
        {"available", &BYTES, .target = &faults->available}, {0}};
    heddle_status status = read_keys(object, keys);
    return status == HEDDLE_OK ? status : fail(status, "in \"faults\": %s", heddle_error());
}

static heddle_status add_gpus(json_t *entry, const struct card *defaults, struct machine *machine)
{
    struct machine_gpu gpu = {.card = *defaults, .faults.available = SIZE_MAX};
    uint64_t count = 1;
    json_t *faults = NULL;
    struct key keys[] = {{"name", &NAME, .target = gpu.card.model},
                         {"sm", &SM, .target = &gpu.card.sm},
                         {"memory", &BYTES, .target = &gpu.card.memory, .is_required = true},
                         {"speed", &SPEED, .target = &gpu.card.speed},
                         {"count", &WHOLE, .target = &count},
                         {"faults", &OBJECT, .target = &faults},
                         {0}};
    heddle_status status = read_keys(entry, keys);
    if (status == HEDDLE_OK && faults != NULL)
        status = read_faults(faults, &gpu.faults);
    if (status != HEDDLE_OK)
        return status;
    if (gpu.card.memory == 0)
        return fail(HEDDLE_INVALID, "\"memory\" is 0; give %s", BYTES.description);
    if (count > (uint64_t)(HEDDLE_MAX_GPUS - machine->gpu_count))
        return fail(HEDDLE_LIMIT, "that makes more than the limit of %d GPUs; list fewer", HEDDLE_MAX_GPUS);
    while (count-- > 0) {
        snprintf(gpu.card.uuid, sizeof gpu.card.uuid, "virtual-%d", machine->gpu_count);
        machine->gpus[machine->gpu_count++] = gpu;
    }
    return HEDDLE_OK;
}

static heddle_status read_machine(json_t *root, struct machine *machine)
{
    struct card defaults = {.model = "Virtual GPU", .sm = 80, .speed = 1, .host_bandwidth = 12e9, .latency = 10e-6};
    uint64_t version = 1, cpus = UINT64_MAX;
    json_t *gpus = NULL;
    struct key keys[] = {{"version", &WHOLE, .target = &version},
                         {"gpus", &LIST, .target = &gpus, .is_required = true},
                         {"host_link", &RATE, .target = &defaults.host_bandwidth},
                         {"peer_link", &RATE, .target = &defaults.peer_bandwidth},
                         {"latency", &SECONDS, .target = &defaults.latency},
                         {"cpus", &WHOLE, .target = &cpus},
                         {"seed", &WHOLE, .target = &machine->seed},
                         {0}};
    heddle_status status = read_keys(root, keys);
    if (version != 1 || number_of(json_object_get(root, "version")) > 1) /* A newer key may have ended the reading. */
        return fail(HEDDLE_INVALID,
                    "its \"version\" is not 1, the only one that this Heddle reads; use a newer Heddle");
    if (status != HEDDLE_OK)
        return status;
    if (cpus > HEDDLE_MAX_CPUS && cpus != UINT64_MAX)
        return fail(HEDDLE_LIMIT, "\"cpus\" is more than the limit of %d; give fewer", HEDDLE_MAX_CPUS);
    if (cpus != UINT64_MAX)
        machine->cpus = cpus > 0 ? (int)cpus : HEDDLE_NONE;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        status = add_gpus(json_array_get(gpus, i), &defaults, machine);
        if (status != HEDDLE_OK)
            return fail(status, "entry %zu of \"gpus\": %s", i + 1, heddle_error());
    }
    return HEDDLE_OK;
}

/* ---- The file ---- */

static heddle_status read_file(const char *path, char text[MACHINE_FILE_LIMIT + 1], struct machine *machine)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return fail(HEDDLE_INVALID, "%s; check the path", strerror(errno));
    size_t size = fread(text, 1, MACHINE_FILE_LIMIT + 1, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause != 0)
        return fail(HEDDLE_INVALID, "%s; check the path", strerror(cause));
    if (size > MACHINE_FILE_LIMIT)
        return fail(HEDDLE_LIMIT, "it is larger than the limit of %s; check the path",
                    format_bytes(MACHINE_FILE_LIMIT).text);

    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *root = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
    if (root == NULL)
        return fail(HEDDLE_INVALID, "line %d, column %d: %s; it must be JSON, saved as UTF-8", error.line, error.column,
                    error.text);
    heddle_status status = read_machine(root, machine);
    json_decref(root);
    return status;
}

heddle_status machine_read(const char *path, struct machine *machine)
{
    memset(machine, 0, sizeof *machine);
    char *text = malloc(MACHINE_FILE_LIMIT + 1);
    if (text == NULL)
        return fail_no_memory("the machine file");
    heddle_status status = read_file(path, text, machine);
    free(text);
    return status == HEDDLE_OK ? status : fail(status, "machine file \"%.400s\": %s", path, heddle_error());
}
