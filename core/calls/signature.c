/* Reads the part of C's declarations that include/heddle/call.h allows. */
#include "core/calls/signature.h"

#include "base/error.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define refuse(status, format, ...) fail(status, "the signature \"%.400s\" " format, text, __VA_ARGS__)

struct word {
    const char *text;
    int length;
};

/* One parameter, or the result with the function's name. */
struct declaration {
    struct type type;
    struct word whole, name;
};

static const struct {
    const char *words;
    struct type type;
} named_types[] = {{" void ", {.kind = TYPE_VOID}},
                   {" bool _Bool ", {.kind = TYPE_BOOL, .size = sizeof(bool)}},
                   {" float ", {.kind = TYPE_REAL, .size = sizeof(float)}},
                   {" double ", {.kind = TYPE_REAL, .size = sizeof(double)}},
                   {" int8_t ", {.kind = TYPE_SIGNED, .size = 1}},
                   {" int16_t ", {.kind = TYPE_SIGNED, .size = 2}},
                   {" int32_t ", {.kind = TYPE_SIGNED, .size = 4}},
                   {" int64_t intptr_t intmax_t ptrdiff_t ssize_t ", {.kind = TYPE_SIGNED, .size = 8}},
                   {" uint8_t ", {.kind = TYPE_UNSIGNED, .size = 1}},
                   {" uint16_t ", {.kind = TYPE_UNSIGNED, .size = 2}},
                   {" uint32_t ", {.kind = TYPE_UNSIGNED, .size = 4}},
                   {" uint64_t uintptr_t uintmax_t size_t ", {.kind = TYPE_UNSIGNED, .size = 8}}};

/* `words` has a blank on both sides of each. */
static bool is_among(struct word word, const char *words)
{
    for (const char *at = words; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, word.text, (size_t)word.length) == 0 && at[1 + word.length] == ' ')
            return true;
    return false;
}

static struct type named_type(struct word word)
{
    static const char *const code_endings[] = {"error_t", "status_t", "status", "result_t", "result"};
    for (size_t i = 0; i < sizeof named_types / sizeof *named_types; i++)
        if (is_among(word, named_types[i].words))
            return named_types[i].type;
    for (size_t i = 0; i < sizeof code_endings / sizeof *code_endings; i++) {
        size_t length = strlen(code_endings[i]);
        if ((size_t)word.length >= length &&
            strncasecmp(word.text + word.length - length, code_endings[i], length) == 0)
            return (struct type){.kind = TYPE_CODE, .size = sizeof(int)};
    }
    return (struct type){0};
}

/* What one of C's words for integers makes of the type so far. `has_sign` tells whether one has set the sign. */
static void add_integer_word(struct type *type, struct word word, bool *has_sign)
{
    if (is_among(word, " signed unsigned ")) {
        type->kind = *word.text == 'u' ? TYPE_UNSIGNED : TYPE_SIGNED;
        *has_sign = true;
    } else if (!*has_sign) {
        type->kind = *word.text == 'c' && CHAR_MIN == 0 ? TYPE_UNSIGNED : TYPE_SIGNED;
    }
    if (is_among(word, " char short long "))
        type->size = *word.text == 'c' ? 1 : *word.text == 's' ? sizeof(short) : sizeof(long);
    else if (type->size == 0)
        type->size = sizeof(int);
}

/* A pointer to bytes, or to what Heddle does not know, takes elements of any size. */
static struct type pointer_to(struct type type)
{
    size_t element_size = type.size > 1 && type.kind != TYPE_CODE ? type.size : 0;
    return (struct type){TYPE_POINTER, sizeof(void *), element_size};
}

/* Reads up to the first character that is no part of a declaration, and leaves `cursor` there. */
static struct declaration read_declaration(const char **cursor)
{
    const char *at = *cursor + strspn(*cursor, BLANKS);
    struct declaration it = {.whole.text = at};
    bool has_sign = false, is_named = false, is_record = false;
    for (struct word word;
         (word = (struct word){at, (int)strspn(at, LETTERS)}).length > 0 || *at == '*' || *at == '[';) {
        if (word.length == 0) {
            if (*at == '*' && it.name.text) /* That was no name, but a part of the type, as in `float complex *`. */
                it = (struct declaration){.whole = it.whole};
            it.type = pointer_to(it.type);
            word.length = *at == '*' ? 1 : (int)strspn(at + 1, LETTERS BLANKS "]") + 1;
            is_named = true;
        } else if (is_among(word, " const volatile restrict __restrict __restrict__ static extern __global__ ")) {
            /* These change nothing in how a value is passed. */
        } else if (is_among(word, " struct union ")) {
            is_record = true;
        } else if (!is_named && !it.name.text && is_among(word, " signed unsigned char short int long ")) {
            add_integer_word(&it.type, word, &has_sign);
        } else if (!is_named && !it.type.kind) {
            it.type = is_record ? (struct type){0} : named_type(word);
            is_named = true;
        } else {
            if (it.name.text || is_among(word, " double complex _Complex __int128 "))
                it.type = (struct type){0};
            it.name = word;
        }
        at += word.length;
        at += strspn(at, BLANKS);
    }
    it.whole.length = (int)(at - it.whole.text);
    *cursor = at;
    return it;
}

static heddle_status refuse_type(const char *text, struct word type)
{
    return refuse(HEDDLE_INVALID,
                  "has \"%.*s\", which is of no type that Heddle can pass; write `int` for an enum and `void *` for a "
                  "handle, and wrap a function that takes a struct",
                  type.length, type.text);
}

static heddle_status refuse_rest(const char *text, const char *rest)
{
    return refuse(
        HEDDLE_INVALID,
        "cannot be read at %s%.40s%s; write a prototype such as \"int scale(size_t, float *)\", with `void *` "
        "for a pointer to a function and no `...`",
        *rest ? "\"" : "its end", rest, *rest ? "\"" : "");
}

/* From the opening parenthesis to the end. */
static heddle_status read_parameters(const char *text, const char *at, struct signature *signature)
{
    do {
        at++;
        struct declaration it = read_declaration(&at);
        if (*at == ')' && signature->count == 0 && (it.whole.length == 0 || it.type.kind == TYPE_VOID))
            break;
        if (it.whole.length == 0 || (*at != ',' && *at != ')'))
            return refuse_rest(text, at);
        if (it.type.size == 0)
            return refuse_type(text, it.whole);
        if (signature->count == HEDDLE_MAX_VALUES)
            return refuse(HEDDLE_LIMIT, "has more than %d parameters; wrap the function", HEDDLE_MAX_VALUES);
        signature->parameters[signature->count++] = it.type;
        signature->pointer_count += it.type.kind == TYPE_POINTER;
    } while (*at == ',');
    at += 1 + strspn(at + 1, BLANKS ";");
    return *at ? refuse_rest(text, at) : HEDDLE_OK;
}

static ffi_type *ffi_type_of(struct type type)
{
    static ffi_type *const integers[][4] = {{&ffi_type_sint8, &ffi_type_sint16, &ffi_type_sint32, &ffi_type_sint64},
                                            {&ffi_type_uint8, &ffi_type_uint16, &ffi_type_uint32, &ffi_type_uint64}};
    switch (type.kind) {
    case TYPE_VOID:
        return &ffi_type_void;
    case TYPE_POINTER:
        return &ffi_type_pointer;
    case TYPE_REAL:
        return type.size == sizeof(float) ? &ffi_type_float : &ffi_type_double;
    default:
        return integers[type.kind == TYPE_UNSIGNED || type.kind == TYPE_BOOL][__builtin_ctzl(type.size)];
    }
}

heddle_status signature_parse(const char *text, struct signature *signature)
{
    const char *at = text;
    struct declaration head = read_declaration(&at);
    if (*at != '(')
        return refuse_rest(text, at);
    if (!head.name.text || head.name.length >= NAME_SIZE)
        return refuse(HEDDLE_INVALID, "needs a result's type and then a name of under %d characters", NAME_SIZE);
    if (head.type.kind == TYPE_UNKNOWN)
        return refuse_type(text, head.whole);
    *signature = (struct signature){.result = head.type};
    memcpy(signature->name, head.name.text, (size_t)head.name.length);
    heddle_status status = read_parameters(text, at, signature);
    if (status)
        return status;

    unsigned count = (unsigned)signature->count;
    for (unsigned i = 0; i < count; i++)
        signature->types[i] = ffi_type_of(signature->parameters[i]);
    signature->types[count] = &ffi_type_pointer;
    ffi_type *result = ffi_type_of(head.type);
    if (ffi_prep_cif(&signature->exact, FFI_DEFAULT_ABI, count, result, signature->types) != FFI_OK ||
        ffi_prep_cif(&signature->with_stream, FFI_DEFAULT_ABI, count + 1, result, signature->types) != FFI_OK)
        return refuse(HEDDLE_SYSTEM, "was refused by %s", "libffi");
    return HEDDLE_OK;
}
