/* Reads JSON that people write, by a table of each object's keys. Failures set heddle_error(). */
#ifndef BASE_KEYS_H
#define BASE_KEYS_H

#include <heddle/heddle.h>
#include <jansson.h>

enum { NAME_SIZE = 128 };

struct form {
    bool (*read)(json_t *value, void *target);
    const char *description;
};

extern const struct form WHOLE;                /* uint64_t */
extern const struct form BYTES;                /* size_t */
extern const struct form SPEED, RATE, SECONDS; /* double */
extern const struct form SM;                   /* int */
extern const struct form NAME;                 /* char[NAME_SIZE] */
extern const struct form FLAG;                 /* bool */
extern const struct form LIST, OBJECT;         /* json_t *, borrowed */

struct key {
    const char *name; /* NULL ends a table. */
    const struct form *form;
    void *target;
    bool is_required, is_seen;
};

/* "" for what is no string. */
const char *text_of(const json_t *value);

/* A JSON number or the same in quotes; NaN for anything else. */
long double number_of(const json_t *value);

/* Letter case does not matter, and a key that is not in the table is refused. */
heddle_status read_keys(json_t *object, struct key *keys);

/* Parses a file of at most `limit` bytes, whose "version", if it has one, must be 1. Messages leave out the path. */
heddle_status load_keys(const char *path, size_t limit, json_t **root);

#endif
