/* Signatures as people write them, and values on their way to a function and back. */
#include "tests/calls/groups.h"

#include <limits.h>
#include <string.h>

#define TRY(prototype, name, ...) heddle_call(runtime, CALL(prototype, name, .worker = worker(0), __VA_ARGS__))

/* More of each kind than there are registers for. */
static void print_all(char *text, bool a, signed char b, unsigned char c, short d, unsigned short e, int f, unsigned g,
                      long h, unsigned long long i, size_t j, float k, double l, float m, double n, float o, double p,
                      float q, double r, float s, double t, const char *u, int8_t v, const void *w)
{
    sprintf(text, "%d %d %d %d %d %d %u %ld %llu %zu %g %g %g %g %g %g %g %g %g %g %s %d %d", a, b, c, d, e, f, g, h, i,
            j, k, l, m, n, o, p, q, r, s, t, u, v, w == NULL);
}

TEST(every_type_arrives_with_its_extreme_values)
{
    START(ANY_RIG);
    char text[256];
    const heddle_task_desc first = {HEDDLE_VALUES(text, true, -128, 255, -32768, 65535, INT_MIN, UINT_MAX, LONG_MIN,
                                                  ULLONG_MAX, 7, 1.5, 2.5F, -3, 4U, 5.5)};
    const heddle_task_desc last = {HEDDLE_VALUES(6.5, 7.5, 8.5, 9.5, 1e300, "word", -1, 0)};
    heddle_value values[HEDDLE_MAX_VALUES];
    memcpy(mempcpy(values, first.params, first.params_size), last.params, last.params_size);
    OK(TRY("void print_all(char *, bool, signed char, unsigned char, short int, unsigned short, int, unsigned, long, "
           "unsigned long long int, size_t, float, double, float, double, float, double, float, double, float, double, "
           "const char *, int8_t, const void *)",
           print_all, HEDDLE_PARAMS(values)));
    assert_string_equal(text, "1 -128 255 -32768 65535 -2147483648 4294967295 -9223372036854775808 "
                              "18446744073709551615 7 1.5 2.5 -3 4 5.5 6.5 7.5 8.5 9.5 1e+300 word -1 1");
}

static short negate(short value)
{
    return (short)-value;
}

static float halve(float value)
{
    return value / 2;
}

TEST(a_result_fills_its_own_type_and_no_more)
{
    START(ANY_RIG);
    short shorts[2] = {0, 11};
    float floats[2] = {0, 11};
    const char *found = NULL, *text = "abc";
    OK(TRY("short negate(short)", negate, HEDDLE_VALUES(5), .result = shorts));
    OK(TRY("float halve(float)", halve, HEDDLE_VALUES(5), .result = floats));
    OK(TRY("char *strchr(const char *, int)", strchr, HEDDLE_VALUES(text, 'c'), .result = &found));
    assert_true(shorts[0] == -5 && shorts[1] == 11 && floats[0] == 2.5F && floats[1] == 11);
    assert_ptr_equal(found, text + 2);
}

static int pick(const int *numbers, long index)
{
    return numbers[index];
}

TEST(a_prototype_can_be_pasted_in)
{
    START(ANY_RIG);
    const char *const spellings[] = {
        "int pick(const int*,long)",
        " static\tint\r\npick ( int const * const restrict numbers ,\n long int index ) ;\n",
        "extern signed pick(const int numbers[], ptrdiff_t result)",
        "int32_t pick(const struct anything numbers[3], const int64_t index)",
        "int status(double complex *, signed long long)"};
    for (size_t s = 0; s < LENGTH(spellings); s++) {
        int result = 0, numbers[] = {4, 5, 6};
        OK(TRY(spellings[s], pick, HEDDLE_VALUES(numbers, 2), .result = &result));
        assert_int_equal(result, 6);
    }
}

TEST(a_bad_signature_is_refused_with_the_place)
{
    START(ANY_RIG);
    const char *const cases[][2] = {{"", "its end"},
                                    {"int f", "its end"},
                                    {"int f(int", "its end"},
                                    {"int (int)", "name"},
                                    {"f(int)", "name"},
                                    {"int f(int,)", "at \")\""},
                                    {"int f(int) x", "at \"x\""},
                                    {"int f(const char *, ...)", "at \"...)\""},
                                    {"int f(void (*g)(void))", "pointer to a function"},
                                    {"int f(int, void)", "\"void\""},
                                    {"int f(dim3 grid)", "\"dim3 grid\""},
                                    {"int f(cudaStream_t)", "`void *` for a handle"},
                                    {"int f(long double)", "\"long double\""},
                                    {"int f(long double x)", "\"long double x\""},
                                    {"int f(float complex z)", "\"float complex z\""},
                                    {"int f(int a float b)", "\"int a float b\""},
                                    {"struct result f(int)", "\"struct result f\""},
                                    {"struct pair f(int)", "\"struct pair f\""}};
    for (size_t c = 0; c < LENGTH(cases); c++) {
        EXPECT(HEDDLE_INVALID, TRY(cases[c][0], pick, HEDDLE_VALUES(0)));
        EXPECT_MESSAGE(cases[c][1]);
    }
    EXPECT(HEDDLE_LIMIT, TRY("void f(int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,int,"
                             "int,int,int,int,int)",
                             pick, HEDDLE_VALUES(0)));
}

TEST(a_value_that_does_not_fit_is_refused)
{
    START(ANY_RIG);
    const struct {
        const char *signature;
        heddle_value value;
        const char *message;
    } cases[] = {{"void f(int)", HEDDLE_VALUE(INT_MAX + 1L), "cannot hold"},
                 {"void f(int)", HEDDLE_VALUE(INT_MIN - 1L), "cannot hold"},
                 {"void f(long)", HEDDLE_VALUE(1UL << 63), "cannot hold"},
                 {"void f(size_t)", HEDDLE_VALUE(-1), "cannot hold"},
                 {"void f(uint8_t)", HEDDLE_VALUE(256), "cannot hold"},
                 {"void f(bool)", HEDDLE_VALUE(2), "cannot hold"},
                 {"void f(int)", HEDDLE_VALUE(1.0), "no float or double"},
                 {"void f(int)", HEDDLE_VALUE(&runtime), "given a pointer"},
                 {"void f(double)", HEDDLE_VALUE(&runtime), "given a pointer"},
                 {"void f(int *)", HEDDLE_VALUE(8), "given an integer"},
                 {"void f(int)", heddle_value_stride(0), "stride"},
                 {"void f(int)", {0}, "no heddle_value"},
                 {"void f(int, int)", HEDDLE_VALUE(1), "takes 2 values, but was given 1"},
                 {"void f(void)", HEDDLE_VALUE(1), "takes 0 values, but was given 1"}};
    for (size_t c = 0; c < LENGTH(cases); c++) {
        EXPECT(HEDDLE_INVALID, TRY(cases[c].signature, pick, HEDDLE_PARAMS(cases[c].value)));
        EXPECT_MESSAGE(cases[c].message);
    }
}

int test_signatures(void)
{
    const struct CMUnitTest cases[] = {
        CASE(every_type_arrives_with_its_extreme_values),
        CASE(a_result_fills_its_own_type_and_no_more),
        CASE(a_prototype_can_be_pasted_in),
        CASE(a_bad_signature_is_refused_with_the_place),
        CASE(a_value_that_does_not_fit_is_refused),
    };
    return RUN_CASES("signatures", cases);
}
