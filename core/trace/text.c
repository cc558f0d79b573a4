/* Cleans names, and prints JSON. A trace is written while the program waits, so printf() is too slow for it. */
#include "core/trace/text.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_SECONDS 1e9

/* The bytes of the character that `text` starts with, or 0 if it is none. */
static size_t character_length(const unsigned char *text, size_t left)
{
    static const uint32_t least[] = {[2] = 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return *text != 0;
    size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    if (*text < 0xc0 || *text > 0xf4 || length > left)
        return 0;
    uint32_t code = *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

char *text_copy(const char *text, size_t length)
{
    static const char replacement[] = "\xef\xbf\xbd";
    char *copy = malloc(length * strlen(replacement) + 1), *end = copy;
    if (!copy)
        return NULL;
    for (size_t done = 0; done < length;) {
        size_t bytes = character_length((const unsigned char *)text + done, length - done);
        end = bytes ? mempcpy(end, text + done, bytes) : stpcpy(end, replacement);
        done += bytes ? bytes : 1;
    }
    *end = '\0';
    return copy;
}

char *text_make_printable(char *text)
{
    for (unsigned char *next = (unsigned char *)text, *end = next + strlen(text); next < end;) {
        size_t bytes = character_length(next, (size_t)(end - next));
        if (bytes == 0 || *next < ' ' || *next == 0x7f || (*next == 0xc2 && next[1] < 0xa0))
            *next++ = '?';
        else
            next += bytes;
    }
    return text;
}

static void flush(struct output *output)
{
    for (size_t done = 0; done < output->length && !output->error;) {
        ssize_t written = write(output->file, output->bytes + done, output->length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            output->error = errno;
    }
    output->length = 0;
}

/* Where the next `bytes` go. */
static char *make_room(struct output *output, size_t bytes)
{
    if (output->length + bytes > OUTPUT_BYTES)
        flush(output);
    return output->bytes + output->length;
}

void output_write(struct output *output, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++, output->length++)
        *make_room(output, 1) = bytes[i];
}

enum { NUMBER_BYTES = 32 };

/* With a point before the last `decimals` digits. */
static void put_digits(struct output *output, uint64_t number, int decimals)
{
    char digits[2 * NUMBER_BYTES] = "", *end = digits + NUMBER_BYTES, *first = end;
    for (int i = 0; number > 0 || i <= decimals; i++, number /= 10) {
        if (i == decimals && i > 0)
            *--first = '.';
        *--first = (char)('0' + number % 10);
    }
    memcpy(make_room(output, NUMBER_BYTES), first, NUMBER_BYTES); /* A fixed size needs no call. */
    output->length += (size_t)(end - first);
}

static void put_integer(struct output *output, int64_t number)
{
    output_write(output, "-", number < 0);
    put_digits(output, (uint64_t)llabs(number), 0);
}

static void put_time(struct output *output, double seconds)
{
    if (seconds >= 0)
        put_digits(output, (uint64_t)((seconds < LONGEST_SECONDS ? seconds : LONGEST_SECONDS) * 1e9 + 0.5), 3);
    else
        output_write(output, "null", 4);
}

static void put_number(struct output *output, double number)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), programs = uselocale(plain);
    char *place = make_room(output, NUMBER_BYTES);
    output->length += (size_t)snprintf(place, NUMBER_BYTES, "%.15g", number);
    uselocale(programs);
    freelocale(plain);
}

static void put_escaped(struct output *output, const char *text)
{
    for (; *text; text++) {
        char *place = make_room(output, sizeof "\\u0000");
        bool is_plain = (unsigned char)*text >= ' ' && *text != '"' && *text != '\\' && *text != '<';
        *place = *text;
        output->length += is_plain ? 1 : (size_t)sprintf(place, "\\u%04x", *text);
    }
}

/* Returns the next conversion, or the format's end. */
static const char *put_literal(struct output *output, const char *format)
{
    size_t length = (size_t)(strchrnul(format, '%') - format);
    char *place = make_room(output, length);
    for (size_t i = 0; i < length; i++)
        place[i] = (char)(format[i] == '\'' ? '"' : format[i]);
    output->length += length;
    return format + length;
}

void output_print(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *(format = put_literal(output, format)); format += format[1] == 'z' ? 3 : 2) {
        if (format[1] == 'd')
            put_integer(output, va_arg(arguments, int));
        else if (format[1] == 'z')
            put_digits(output, va_arg(arguments, size_t), 0);
        else if (format[1] == 'f')
            put_time(output, va_arg(arguments, double));
        else if (format[1] == 'g')
            put_number(output, va_arg(arguments, double));
        else
            put_escaped(output, va_arg(arguments, const char *));
    }
    va_end(arguments);
}

int output_close(struct output *output)
{
    flush(output);
    return close(output->file) != 0 && !output->error ? errno : output->error;
}
