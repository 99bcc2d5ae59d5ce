/* The JSON reader and writer. */
#include <math.h>
#include <stdio.h>

#include "core/json/json.h"
#include "core/json/writer.h"
#include "tests/unit/unit.h"

#define assert_span(actual, text) ck_assert_str_eq(task_copy_text(t, actual), text)

static const json *parse(const char *text) {
    const json *root = NULL;
    assert_ok(json_parse(t, span_of(text), &root));
    return root;
}

START_TEST(malformed_text_is_refused) {
    char cases[] = "|[|[1,]|[,1]|[1 2]|[01]|[1,01,2]|[1.]|[.5]|[+1]|[1e]|[-]|[1,2,|{|{a:1}|{\"a\"}|"
                   "{\"a\":1,}|\"open|\"\\x\"|\"\\u12\"|\"\\ud800\"|\"\\udc00\"|\"\xff\"|\"\n\"|"
                   "\"\\|\"\xed\xa0\x80\"|nul|nan|1 1|{}x|[1}|[[1,2],[3]";
    for (char *rest = cases, *text; (text = strsep(&rest, "|"));) {
        const json *root = NULL;
        assert_fails(json_parse(t, span_of(text), &root), STATUS_INVALID, "invalid JSON");
    }
    const json *root = NULL;
    assert_fails(json_parse(t, span_of("[1,\n 2,,]"), &root), STATUS_INVALID, "line 2, column 4");
}
END_TEST

/* Arrays of whole numbers are checked a word at a time, so every short text is tried at every
 * place in a word. A newline after the bracket sends the same text down the general path. */
START_TEST(whole_numbers_are_checked_alike_wherever_they_fall) {
    static const char alphabet[] = "01, \xb1";
    enum { LETTERS = sizeof alphabet - 1, LENGTH = 5, TEXTS = 5 * 5 * 5 * 5 * 5 };
    for (size_t trial = 0; trial < (size_t)8 * TEXTS; trial++) {
        char middle[LENGTH + 1] = "";
        for (size_t i = 0, rest = trial / 8; i < LENGTH; i++, rest /= LETTERS) {
            middle[i] = alphabet[rest % LETTERS];
        }
        char texts[2][64];
        const char *head = &"11111111"[trial % 8];
        snprintf(texts[0], sizeof texts[0], "[%s,%s,1,2,3,4,5,6]", head, middle);
        snprintf(texts[1], sizeof texts[1], "[\n%s,%s,1,2,3,4,5,6]", head, middle);
        const json *fast = NULL;
        const json *general = NULL;
        status expected = json_parse(t, span_of(texts[1]), &general);
        bool agree = json_parse(t, span_of(texts[0]), &fast) == expected &&
                     (expected != STATUS_OK || json_count(fast) == json_count(general));
        ck_assert_msg(agree, "%s", texts[0]);
    }
}
END_TEST

START_TEST(nesting_is_limited) {
    static char text[100000];
    memset(text, '[', sizeof text);
    const json *root = NULL;
    assert_fails(json_parse(t, (span){text, sizeof text}, &root), STATUS_TOO_LARGE, "max-nesting");
    test_runtime.limits[LIMIT_NESTING] = 0;
    assert_fails(json_parse(t, (span){text, sizeof text}, &root), STATUS_TOO_LARGE, "nest");
}
END_TEST

START_TEST(values_keep_their_text) {
    const json *root = parse("{\"id\": 1, \"Id\": [ 1 ], \"id\": 18446744073709551615,"
                             " \"s\": \"a\\u0000\\ud83c\\udfb8\\u00e9\\\\\\\"\", \"n\": null}");
    uint64_t id = 0;
    assert_ok(json_as_u64(t, json_get(root, "id"), "id", &id));
    ck_assert(id == UINT64_MAX);
    assert_span(json_source(json_get(root, "Id")), "[ 1 ]");
    ck_assert(span_equals(json_text(json_get(root, "s")), (span){"a\0🎸é\\\"", 10}));
    ck_assert(!json_get(root, "n") && json_member(root, span_of("n")));
    const char *text = NULL;
    assert_fails(json_option_string(t, root, "s", &text), STATUS_INVALID, "NUL");
    assert_fails(json_as_u64(t, parse("18446744073709551616"), "id", &id), STATUS_INVALID, "id");
    assert_fails(json_only_keys(t, root, "body", "id s"), STATUS_INVALID, "`Id`");
    assert_ok(json_only_keys(t, root, "body", "Id id s"));
    ck_assert(!json_holds_non_finite(root));
    ck_assert(json_holds_non_finite(parse("{\"a\": [[1, NaN]]}")));
}
END_TEST

START_TEST(arrays_iterate_whatever_they_hold) {
    static const char *const items[] = {"1", "[2,[3]]", "null", "-4e1", "\"x\"", "5"};
    const json *arrays[] = {parse("[1 ,[2,[3]], null,-4e1]"),
                            parse("[1 ,[2,[3]], null,-4e1,\"x\",5]")};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        const json *item = NULL;
        assert_ok(json_children(t, arrays[i], &item));
        ck_assert_uint_eq(json_count(arrays[i]), 4 + 2 * i);
        for (size_t k = 0; k < 4 + 2 * i; k++, item = json_next(item)) {
            assert_span(json_source(item), items[k]);
        }
        ck_assert_ptr_null(item);
    }
}
END_TEST

START_TEST(matrices_flatten_and_name_their_faults) {
    matrix m;
    assert_ok(
        json_as_matrix(t, parse("[[[1],[2]], [[3], [null]]]"), "m", NUMBERS_FLOAT_OR_GAP, &m));
    ck_assert(m.rows == 2 && m.columns == 2);
    ck_assert(((float *)m.data)[2] == 3 && isnan(((float *)m.data)[3]));
    assert_ok(json_as_matrix(t, parse("[1,2,3]"), "m", NUMBERS_LEAF, &m));
    ck_assert(m.rows == 3 && m.columns == 1 && ((uint32_t *)m.data)[2] == 3);
    assert_ok(json_as_row(t, parse("[0, 1234567,12345678,7.0,5]"), "m", NUMBERS_LEAF, &m));
    static const uint32_t leaves[] = {0, 1234567, 12345678, 7, 5};
    ck_assert(m.columns == COUNT_OF(leaves) && memcmp(m.data, leaves, sizeof leaves) == 0);
    assert_ok(json_as_matrix(t, parse("[]"), "m", NUMBERS_LEAF, &m));
    ck_assert(m.rows == 0 && m.columns == 0);
    assert_fails(json_as_matrix(t, parse("[[1,2],[3]]"), "m", NUMBERS_FLOAT, &m), STATUS_INVALID,
                 "row 1: expected 2 values");
    assert_fails(json_as_matrix(t, parse("[[1,2],[3,\"4\"]]"), "m", NUMBERS_FLOAT, &m),
                 STATUS_INVALID, "row 1, column 1");
    assert_fails(json_as_row(t, parse("[1,1e39]"), "v", NUMBERS_FLOAT, &m), STATUS_INVALID, "1e39");
    assert_fails(json_as_row(t, parse("[1,null]"), "v", NUMBERS_FLOAT, &m), STATUS_INVALID, "v[1]");
    assert_fails(json_as_row(t, parse("[[]]"), "v", NUMBERS_FLOAT, &m), STATUS_INVALID, "an array");
}
END_TEST

START_TEST(the_writer_places_commas_and_escapes) {
    json_writer w = {0};
    assert_ok(buffer_create(t, &w.out));
    json_begin_object(&w);
    json_put_u64(json_name(&w, "a"), UINT64_MAX);
    json_put_i64(json_name(&w, "b"), INT64_MIN);
    json_put_floats(json_name(&w, "c"), (float[]){0.1F, -INFINITY}, 2);
    json_put_u32s(json_name(&w, "d"), NULL, 0);
    json_put_string(json_name(&w, "\""), "é\n\x01\xff");
    json_end_object(&w);
    assert_span(buffer_span(w.out), "{\"a\":18446744073709551615,\"b\":-9223372036854775808,"
                                    "\"c\":[0.1,null],\"d\":[],\"\\\"\":\"é\\n\\u0001\\ufffd\"}");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, malformed_text_is_refused);
    tcase_add_test(tests, whole_numbers_are_checked_alike_wherever_they_fall);
    tcase_add_test(tests, nesting_is_limited);
    tcase_add_test(tests, values_keep_their_text);
    tcase_add_test(tests, arrays_iterate_whatever_they_hold);
    tcase_add_test(tests, matrices_flatten_and_name_their_faults);
    tcase_add_test(tests, the_writer_places_commas_and_escapes);
}
