/* Reading and printing numbers, held against the C library. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/random.h"
#include "core/json/number.h"
#include "core/json/number_text.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 60000 };

/* Plain conditions, because each of Check's assertions that passes costs a system call. */
static void check_reading(const char *text) {
    const char *end = text + strlen(text);
    float narrow = 0;
    double wide = 0;
    bool has_narrow = number_read(text, end, '.', NUMBERS_FLOAT, &narrow) == end;
    bool has_wide = number_read(text, end, '.', NUMBERS_DOUBLE, &wide) == end;
    if (has_narrow ? narrow != strtof(text, NULL) : isfinite(strtof(text, NULL))) {
        ck_abort_msg("%s became the float %.9g", text, narrow);
    }
    if (has_wide ? wide != strtod(text, NULL) : isfinite(strtod(text, NULL))) {
        ck_abort_msg("%s became the double %.17g", text, wide);
    }
}

static int significant_digits(const char *text) {
    int count = 0;
    int up_to_last_nonzero = 0;
    for (; *text && *text != 'e'; text++) {
        count += (*text >= '1' && *text <= '9') || (*text == '0' && count > 0);
        up_to_last_nonzero = *text >= '1' && *text <= '9' ? count : up_to_last_nonzero;
    }
    return up_to_last_nonzero;
}

static double read_back(const char *text, bool is_float) {
    return is_float ? strtof(text, NULL) : strtod(text, NULL);
}

static void check_printing(double value, bool is_float) {
    if (!isfinite(value)) {
        return;
    }
    char text[NUMBER_TEXT_BYTES];
    *(is_float ? format_float(text, (float)value) : format_double(text, value)) = '\0';
    char shorter[NUMBER_TEXT_BYTES];
    int digits = significant_digits(text);
    snprintf(shorter, sizeof shorter, "%.*e", digits - 2, value);
    if (read_back(text, is_float) != value ||
        (digits > 1 && read_back(shorter, is_float) == value)) {
        ck_abort_msg("%.17g was printed as %s", value, text);
    }
    check_reading(text);
}

START_TEST(random_values_print_shortest_and_read_back) {
    random_source source = {1};
    for (int i = 0; i < ROUNDS; i++) {
        double unit = random_normal(&source);
        double anywhere = ldexp(unit, (int)random_below(&source, 2100) - 1075);
        double ordinary = ldexp(unit, (int)random_below(&source, 90) - 25);
        check_printing(anywhere, false);
        check_printing(ordinary, false);
        check_printing((float)ordinary, true);
        check_printing((float)ldexp(unit, (int)random_below(&source, 280) - 150), true);
    }
    for (int exponent = -1074; exponent < 1024; exponent++) {
        check_printing(ldexp(1, exponent), false);
        check_printing((float)ldexp(1, exponent), true);
    }
}
END_TEST

START_TEST(values_at_and_near_ties_round_correctly) {
    random_source source = {2};
    for (int i = 0; i < ROUNDS; i++) {
        double wide = ldexp(random_normal(&source), (int)random_below(&source, 260) - 150);
        float narrow = (float)wide;
        int digits = (int)random_below(&source, i % 8 ? 24 : 200);
        char text[256];
        snprintf(text, sizeof text, "%.*e", digits, ((double)narrow + nextafterf(narrow, 0)) / 2);
        check_reading(text);
        snprintf(text, sizeof text, "%.*Le", digits, ((long double)wide + nextafter(wide, 0)) / 2);
        check_reading(text);
    }
}
END_TEST

START_TEST(edges_of_the_ranges) {
    char cases[] = "0 -0 0e999 1e-999 1e999 1e99999999999999999999 16777217 9007199254740993 .5 5. "
                   "3.4028235e38 3.4028236e38 3.4028235677973366e38 1.7976931348623158e308 +1E+2 "
                   "1.7976931348623159e308 2.4703282292062327e-324 2.4703282292062328e-324 7e-46 "
                   "2.2250738585072011e-308 18446744073709551616 0.000000000000000000000000000001";
    for (char *rest = cases, *text; (text = strsep(&rest, " "));) {
        check_reading(text);
    }
    check_reading(task_format(t, "9007199254740993.%01000d", 1));
    check_reading(task_format(t, "0.%01000de1000", 7));
}
END_TEST

START_TEST(the_layout_of_printed_numbers) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0.0"},     {-0.0, "-0.0"},     {1, "1.0"},        {1500, "1500.0"},
                 {0.1, "0.1"},   {-12.25, "-12.25"}, {1e-5, "0.00001"}, {1e-7, "1e-7"},
                 {1e16, "1e16"}, {2.5e30, "2.5e30"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[NUMBER_TEXT_BYTES];
        *format_double(text, cases[i].value) = '\0';
        ck_assert_str_eq(text, cases[i].text);
        *format_float(text, (float)cases[i].value) = '\0';
        ck_assert_str_eq(text, cases[i].text);
    }
}
END_TEST

static bool reads_as_leaf(const char *text, uint32_t expected) {
    uint32_t leaf = 0;
    return number_read(text, text + strlen(text), '.', NUMBERS_LEAF, &leaf) && leaf == expected;
}

START_TEST(leaves_are_whole_and_not_negative) {
    ck_assert(reads_as_leaf("7.0", 7));
    ck_assert(reads_as_leaf("4294967295", UINT32_MAX));
    ck_assert(!reads_as_leaf("7.5", 7));
    ck_assert(!reads_as_leaf("-1", UINT32_MAX));
    ck_assert(!reads_as_leaf("4294967296", 0));
    ck_assert(!reads_as_leaf("NaN", 0));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, random_values_print_shortest_and_read_back);
    tcase_add_test(tests, values_at_and_near_ties_round_correctly);
    tcase_add_test(tests, edges_of_the_ranges);
    tcase_add_test(tests, the_layout_of_printed_numbers);
    tcase_add_test(tests, leaves_are_whole_and_not_negative);
}
