/* A function's C prototype as libffi needs it, and values converted to its types. */
#ifndef CORE_CALLS_SIGNATURE_H
#define CORE_CALLS_SIGNATURE_H

#include <ffi.h>
#include <heddle/call.h>

enum { NAME_SIZE = 256 };

enum type_kind { TYPE_UNKNOWN, TYPE_VOID, TYPE_BOOL, TYPE_SIGNED, TYPE_UNSIGNED, TYPE_REAL, TYPE_CODE, TYPE_POINTER };

struct type {
    enum type_kind kind;
    size_t size;
    size_t element_size; /* Of a pointer; 0 if any will do. */
};

/* It points into itself, so it cannot be copied. */
struct signature {
    char name[NAME_SIZE];
    struct type result, parameters[HEDDLE_MAX_VALUES];
    size_t count, pointer_count;
    ffi_type *types[HEDDLE_MAX_VALUES + 1];
    ffi_cif exact, with_stream;
};

/* An argument or a result, at the start, in its own type. */
union slot_value {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    const void *pointer;
    ffi_arg widened;
};

heddle_status signature_parse(const char *text, struct signature *signature);

/* HEDDLE_INVALID unless the parameters are exactly `expected` values. */
heddle_status signature_check_count(const struct signature *signature, const void *params, size_t size,
                                    size_t expected);

/* To the type of parameter number `index`; HEDDLE_INVALID if that cannot hold it. A stride is no value yet. */
heddle_status signature_convert(const struct signature *signature, size_t index, heddle_value value,
                                union slot_value *slot);

/* With a `stream`, that is one more argument. */
union slot_value signature_call(const struct signature *signature, heddle_plain function, const union slot_value *slots,
                                void *stream);

#endif
