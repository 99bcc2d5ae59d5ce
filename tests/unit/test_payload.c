/* Checking and selecting from payload text. */
#include "core/base/random.h"
#include "core/json/json.h"
#include "core/payload/payload.h"
#include "core/payload/selector.h"
#include "tests/unit/unit.h"

static bool parses_as_payload(span text) {
    task_mark mark = task_take_mark(t);
    const json *root = NULL;
    bool parses = json_parse(t, text, &root) == STATUS_OK && json_type_of(root) == JSON_OBJECT &&
                  !json_holds_non_finite(root);
    task_rewind(t, mark);
    return parses;
}

START_TEST(validity_agrees_with_the_parser_on_damaged_text) {
    static const char whole[] = " {\"a\":[1,-0.5e+3,10E2,[],{}, true,false,null],\n"
                                "\"é\\ud83d\\ude00\\n\":{\"b\":[[\"\\\"\"],0]}} ";
    static const char bytes[] = "{}[]\",:\\ \t\n-+.01eEudtn\xc3\xff";
    size_t valid = 0;
    size_t disagreements = 0;
    for (uint64_t round = 0; round < 200000; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        size_t size = sizeof whole - 1;
        for (uint64_t change = 0; change <= round % 3; change++) {
            uint64_t draw = mix_bits(round * 4 + change + 1);
            size_t at = (draw >> 8) % size;
            if (draw % 2) {
                text[at] = bytes[(draw >> 32) % sizeof bytes];
            } else {
                memmove(text + at, text + at + 1, --size - at);
            }
        }
        bool is_valid = payload_is_valid((span){text, size});
        valid += is_valid;
        disagreements += is_valid != parses_as_payload((span){text, size});
    }
    ck_assert_uint_eq(disagreements, 0);
    ck_assert_uint_gt(valid, 5000);
    for (size_t size = 1; size < sizeof whole - 2; size++) {
        ck_assert(!payload_is_valid((span){whole, size}));
    }
    ck_assert(payload_is_valid(span_of("")));
    ck_assert(!payload_is_valid(span_of("[]")));
    ck_assert(!payload_is_valid(span_of("{\"a\":NaN}")));
    ck_assert(!payload_is_valid(span_of("\xef\xbb\xbf{}")));
}
END_TEST

START_TEST(validity_does_not_depend_on_the_nesting_limit) {
    enum { PAIRS = 5000 };
    buffer *text = NULL;
    assert_ok(buffer_create(t, &text));
    for (size_t i = 0; i < 2 * PAIRS; i++) {
        buffer_append_text(text, i < PAIRS ? "{\"a\":[" : "]}");
    }
    ck_assert(payload_is_valid(buffer_span(text)));
    text->data[text->size - 2] = '}';
    ck_assert(!payload_is_valid(buffer_span(text)));
}
END_TEST

static const char *select_from(const char *payload, selector_mode mode, const char *const *paths,
                               size_t count) {
    const payload_selector *selector = NULL;
    span left;
    assert_ok(payload_selector_create(t, mode, paths, count, &selector));
    assert_ok(payload_selected(t, selector, span_of(payload), &left));
    return task_copy_text(t, left);
}

START_TEST(paths_that_overlap_all_apply) {
    const char *payload =
        "{\"a\":[{\"x\":1,\"y\":2,\"z\":3},{\"x\":4,\"y\":5}],\"\\u0062\":{\"c\":6,"
        "\"d\":7},\"e\":[8],\"\":9}";
    const char *paths[] = {"a[].x", "a[0].y", "b.c", "b", "e[0]", "a[].x", "\"\""};
    ck_assert_str_eq(select_from(payload, SELECT_ONLY, paths, COUNT_OF(paths)),
                     "{\"a\":[{\"x\":1,\"y\":2},{\"x\":4}],\"\\u0062\":{\"c\":6,\"d\":7},\"e\":[],"
                     "\"\":9}");
    ck_assert_str_eq(select_from(payload, SELECT_WITHOUT, paths, COUNT_OF(paths)),
                     "{\"a\":[{\"z\":3},{\"y\":5}],\"e\":[8]}");
}
END_TEST

START_TEST(a_selection_can_be_cancelled) {
    const payload_selector *selector = NULL;
    span left;
    assert_ok(payload_selector_create(t, SELECT_ONLY, (const char *[]){"a"}, 1, &selector));
    task_cancel(t);
    assert_fails(payload_selected(t, selector, span_of("{\"a\":1}"), &left), STATUS_CANCELLED,
                 "cancelled");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, validity_agrees_with_the_parser_on_damaged_text);
    tcase_add_test(tests, validity_does_not_depend_on_the_nesting_limit);
    tcase_add_test(tests, paths_that_overlap_all_apply);
    tcase_add_test(tests, a_selection_can_be_cancelled);
}
