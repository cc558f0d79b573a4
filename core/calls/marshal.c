/* Converts values to a signature's types, and makes the call. */
#include "base/error.h"
#include "core/calls/signature.h"

heddle_status signature_check_count(const struct signature *signature, const void *params, size_t size, size_t expected)
{
    if (size % sizeof(heddle_value) != 0 || (size > 0 && !params))
        return fail(HEDDLE_INVALID, "the parameters of %s() are no array of heddle_value; give them with HEDDLE_VALUES",
                    signature->name);
    if (size / sizeof(heddle_value) != expected)
        return fail(HEDDLE_INVALID, "%s() takes %zu values, but was given %zu", signature->name, expected,
                    size / sizeof(heddle_value));
    return HEDDLE_OK;
}

static union slot_value narrow(uint64_t integer, size_t size)
{
    return size == 1   ? (union slot_value){.u8 = (uint8_t)integer}
           : size == 2 ? (union slot_value){.u16 = (uint16_t)integer}
           : size == 4 ? (union slot_value){.u32 = (uint32_t)integer}
                       : (union slot_value){.u64 = integer};
}

static union slot_value real_of(double real, size_t size)
{
    return size == sizeof(float) ? (union slot_value){.f32 = (float)real} : (union slot_value){.f64 = real};
}

/* Each returns NULL, or what is wrong with the value. */
static const char *convert_integer(struct type type, heddle_value value, union slot_value *slot)
{
    uint64_t integer = value.as.integer;
    bool is_negative = value.kind == HEDDLE_VALUE_SIGNED && (int64_t)integer < 0;
    bool has_sign = type.kind == TYPE_SIGNED || type.kind == TYPE_CODE;
    if (type.kind == TYPE_REAL) {
        *slot = real_of(is_negative ? (double)(int64_t)integer : (double)integer, type.size);
        return NULL;
    }
    *slot = narrow(integer, type.size);
    if (type.kind == TYPE_POINTER)
        return integer == 0 ? NULL : "is a pointer, but was given an integer";
    uint64_t most = type.kind == TYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * type.size + has_sign);
    return (is_negative ? has_sign && ~integer <= most : integer <= most) ? NULL
                                                                          : "cannot hold the integer it was given";
}

static const char *convert(struct type type, heddle_value value, union slot_value *slot)
{
    switch (value.kind) {
    case HEDDLE_VALUE_SIGNED:
    case HEDDLE_VALUE_UNSIGNED:
        return convert_integer(type, value, slot);
    case HEDDLE_VALUE_REAL:
        *slot = real_of(value.as.real, type.size);
        return type.kind == TYPE_REAL ? NULL : "is no float or double, but was given one";
    case HEDDLE_VALUE_POINTER:
        slot->pointer = value.as.pointer;
        return type.size == sizeof(void *) && type.kind != TYPE_REAL ? NULL : "is a number, but was given a pointer";
    case HEDDLE_VALUE_STRIDE:
        return "was given the stride of an argument that there is not";
    default:
        return "was given something that is no heddle_value";
    }
}

heddle_status signature_convert(const struct signature *signature, size_t index, heddle_value value,
                                union slot_value *slot)
{
    const char *fault = convert(signature->parameters[index], value, slot);
    return fault ? fail(HEDDLE_INVALID, "parameter %zu of %s(), counting from 1, %s", index + 1, signature->name, fault)
                 : HEDDLE_OK;
}

union slot_value signature_call(const struct signature *signature, heddle_plain function, const union slot_value *slots,
                                void *stream)
{
    void *arguments[HEDDLE_MAX_VALUES + 1];
    for (size_t i = 0; i < signature->count; i++)
        arguments[i] = (void *)&slots[i];
    arguments[signature->count] = (void *)&stream;
    union slot_value result = {.widened = 0};
    ffi_call((ffi_cif *)(stream ? &signature->with_stream : &signature->exact), function, &result, arguments);
    /* libffi widens an integer to a whole register. */
    return signature->result.kind == TYPE_REAL ? result : narrow(result.widened, signature->result.size);
}
