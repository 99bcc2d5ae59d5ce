/* Text into tokens. */
#include "core/base/buffer.h"
#include "core/payload/analyzer.h"
#include "tests/unit/unit.h"

static void append_token(void *joined, span token) {
    buffer_printf(joined, "%.*s|", (int)token.size, token.data);
}

static status read_options(const char *text, analyzer_options *options) {
    const json *object = NULL;
    *options = ANALYZER_DEFAULTS;
    assert_ok(json_parse(t, span_of(text), &object));
    return analyzer_options_read(t, object, options);
}

static const struct {
    const char *options;
    text_role role;
    const char *text, *tokens;
} CASES[] = {
    {"{}", TEXT_DOCUMENT, "It's ΟΔΟΣ, e-mail №2", "it|s|οδος|e|mail|2|"},
    {"{\"lowercase\":false,\"ascii_folding\":true}", TEXT_DOCUMENT, "Ação Œuf Straße й",
     "Acao|OEuf|Strasse|й|"},
    {"{\"tokenizer\":\"whitespace\",\"min_token_len\":2,\"max_token_len\":4}", TEXT_DOCUMENT,
     "é C++\u00a0éééé toolong", "c++|éééé|"},
    {"{\"stopwords\":{\"languages\":[\"en\",\"english\"],\"custom\":[\"Dogs\"]},"
     "\"stemmer\":{\"type\":\"snowball\",\"language\":\"english\"}}",
     TEXT_DOCUMENT, "The dogs are running", "run|"},
    {"{\"tokenizer\":\"prefix\",\"max_token_len\":3,\"stopwords\":\"english\"}", TEXT_DOCUMENT,
     "the мира", "м|ми|мир|"},
    {"{\"tokenizer\":\"prefix\",\"max_token_len\":3,\"stopwords\":\"english\"}", TEXT_QUERY,
     "the мира", "the|мир|"},
    {"{\"tokenizer\":\"multilingual\"}", TEXT_DOCUMENT, "Café東京都, 2024",
     "cafe|東|東京|京|京都|都|"},
    {"{\"tokenizer\":\"multilingual\"}", TEXT_QUERY, "東京都 猫", "東京|京都|猫|"},
};

START_TEST(text_becomes_these_tokens) {
    analyzer_options options;
    analyzer *a = NULL;
    buffer *joined = NULL;
    assert_ok(read_options(CASES[_i].options, &options));
    assert_ok(analyzer_create(t, &options, &a));
    assert_ok(buffer_create(t, &joined));
    ck_assert(analyze(a, span_of(CASES[_i].text), CASES[_i].role, append_token, joined));
    ck_assert_str_eq(task_copy_text(t, buffer_span(joined)), CASES[_i].tokens);
}
END_TEST

START_TEST(an_unknown_language_is_refused) {
    analyzer_options options;
    assert_fails(read_options("{\"stopwords\":\"#\"}", &options), STATUS_INVALID, "stopwords");
    assert_fails(
        read_options("{\"stemmer\":{\"type\":\"snowball\",\"language\":\"chinese\"}}", &options),
        STATUS_INVALID, "stemmer.language");
    assert_fails(analyzer_options_set_language(t, "klingon", &options), STATUS_INVALID, "klingon");
    assert_ok(analyzer_options_set_language(t, "chinese", &options));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, text_becomes_these_tokens, 0, COUNT_OF(CASES));
    tcase_add_test(tests, an_unknown_language_is_refused);
}
