/* Names as valid UTF-8, and quick output of JSON that needs no memory and follows no locale. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* A copy with U+FFFD for each byte that is zero or not UTF-8. NULL without memory. */
char *text_copy(const char *text, size_t length);

/* Puts a ? for each byte that is not UTF-8 or is part of a control character, and returns the text. */
char *text_make_printable(char *text);

enum { OUTPUT_BYTES = 32 << 10, LONGEST_FORMAT = 256 };

struct output {
    int file;
    bool is_in_html; /* In a script, which no text may end. */
    int error;       /* The errno of the first write that failed. */
    size_t length;
    char bytes[OUTPUT_BYTES];
};

/* Like printf(), at several times its speed, but with only these:
 *   %d, %zu  an integer
 *   %g       a finite number
 *   %f       seconds, as microseconds to the nanosecond; null if negative
 *   %s       text, escaped for the inside of a JSON string
 * A ' in the format is written as ". */
void output_print(struct output *output, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes bytes as they are. */
void output_write(struct output *output, const char *bytes, size_t length);

/* Writes what is left and closes the file. Returns the first errno, or 0. */
int output_close(struct output *output);

#endif
