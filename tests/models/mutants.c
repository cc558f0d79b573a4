/* Fuzzes the file readers briefly, with seeded mutations of good files. */
#include "tests/models/fuzz.h"
#include "tests/models/support.h"

#include <string.h>

enum { MUTANTS = 10000, ROOM = 4096 };

static size_t below(uint64_t *seed, size_t bound)
{
    return (size_t)(uniform(seed) * (double)bound);
}

static void splice(char *text, size_t place, size_t removed, const char *added)
{
    char result[ROOM];
    snprintf(result, sizeof result, "%.*s%s%s", (int)place, text, added, text + place + removed);
    memcpy(text, result, strlen(result) + 1);
}

/* Most changes keep the JSON well formed, so that they get past its parser. */
static void mutate(char *text, uint64_t *seed)
{
    static const char *const values[] = {
        "0",         "-1",           "1",           "63",       "4294967296", "9223372036854775807",
        "1e308",     "1e-320",       "1e100",       "1e-100",   "0.5",        "4611686018427387903",
        "null",      "true",         "[]",          "{}",       "\"\"",       "\"work\"",
        "\"nan\"",   "\"1e999GB\"",  "\"1e400us\"", "\"-3us\"", "\"%n%s\"",   "\"\\u0001\\uffff\"",
        "\"0GB/s\"", "\"1e400GB/s\""};
    size_t place = below(seed, strlen(text));
    size_t kind = below(seed, 8);
    if (kind == 0) {
        text[place] = (char)below(seed, 256);
    } else if (kind == 1) {
        splice(text, place, below(seed, strnlen(text + place, 40)), "");
    } else {
        place += strcspn(text + place, ":,[");
        place += text[place] != '\0';
        splice(text, place, strcspn(text + place, ",]}"), values[below(seed, sizeof values / sizeof *values)]);
    }
}

static void fuzz_from(const char *path, bool (*reader)(const char *text, size_t length))
{
    char good[ROOM] = "";
    FILE *stream = fopen(path, "r");
    assert_non_null(stream);
    size_t length = fread(good, 1, sizeof good - 1, stream);
    fclose(stream);
    assert_true(reader(good, length));
    for (size_t cut = 0; cut + 1 < length; cut++)
        assert_false(reader(good, cut));

    uint64_t seed = length;
    int accepted = 0;
    for (int i = 0; i < MUTANTS; i++) {
        char text[ROOM];
        memcpy(text, good, sizeof text);
        for (size_t changes = 1 + below(&seed, 2); changes > 0; changes--)
            mutate(text, &seed);
        accepted += reader(text, strlen(text));
    }
    assert_in_range(accepted, MUTANTS / 50, MUTANTS / 2);
}

static void kernel_files(void **state)
{
    (void)state;
    fuzz_from("seeds/kernel.json", fuzz_model_file);
}

static void link_files(void **state)
{
    (void)state;
    fuzz_from("seeds/link.json", fuzz_model_file);
}

static void machine_files(void **state)
{
    (void)state;
    fuzz_from("seeds/machine.json", fuzz_machine_file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernel_files), cmocka_unit_test(link_files),
                                       cmocka_unit_test(machine_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
