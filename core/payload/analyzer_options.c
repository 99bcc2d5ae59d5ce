/* Reads the options of text analysis in Qdrant's form. */
#include "core/json/text.h"
#include "core/payload/analyzer.h"

static const char *stemmer_of(span language) {
    static const char *const stemmers[][2] = {
        {"arabic", "ar"},     {"armenian", "hy"},  {"danish", "da"},  {"dutch", "nl"},
        {"english", "en"},    {"finnish", "fi"},   {"french", "fr"},  {"german", "de"},
        {"greek", "el"},      {"hungarian", "hu"}, {"italian", "it"}, {"norwegian", "no"},
        {"portuguese", "pt"}, {"romanian", "ro"},  {"russian", "ru"}, {"spanish", "es"},
        {"swedish", "sv"},    {"tamil", "ta"},     {"turkish", "tr"}};
    for (size_t i = 0; i < COUNT_OF(stemmers); i++) {
        if (span_equals(language, span_of(stemmers[i][0])) ||
            span_equals(language, span_of(stemmers[i][1]))) {
            return stemmers[i][0];
        }
    }
    return NULL;
}

static status read_stemmer(task *t, const json *node, analyzer_options *options) {
    int is_snowball = 0;
    TRY(json_only_keys(t, node, "stemmer", "type language"));
    TRY(json_expect(t, json_get(node, "type"), "stemmer.type", JSON_STRING));
    TRY(json_option_choice(t, node, "type", "none snowball", &is_snowball));
    options->stemmer = NULL;
    if (!is_snowball) {
        return STATUS_OK;
    }
    const json *language = json_get(node, "language");
    TRY(json_expect(t, language, "stemmer.language", JSON_STRING));
    options->stemmer = stemmer_of(json_text(language));
    return options->stemmer ? STATUS_OK
                            : json_refuse(t, language, "stemmer.language",
                                          "a language that has a stemmer, such as english");
}

static status read_stop_lists(task *t, const json *first, size_t count, analyzer_options *options) {
    stop_list *lists = NULL;
    TRY(TASK_NEW(t, lists, count));
    options->stop_lists = lists;
    for (const json *name = first; count > 0; name = json_next(name), count--) {
        stop_list *list = &lists[options->stop_list_count];
        if (json_type_of(name) != JSON_STRING || !stop_list_find(json_text(name), list)) {
            return json_refuse(t, name, "stopwords",
                               "a language that has stop words, such as english");
        }
        const stop_list *same = lists;
        while (same->name.data != list->name.data) {
            same++;
        }
        options->stop_list_count += same == list;
    }
    return STATUS_OK;
}

static status read_stop_words(task *t, const json *node, analyzer_options *options) {
    options->stop_list_count = 0;
    options->first_custom_stop_word = NULL;
    if (json_type_of(node) == JSON_STRING) {
        return read_stop_lists(t, node, 1, options);
    }
    TRY(json_only_keys(t, node, "stopwords", "languages custom"));
    const json *languages = json_get(node, "languages");
    const json *custom = json_get(node, "custom");
    if (languages) {
        const json *first = NULL;
        TRY(json_expect(t, languages, "stopwords.languages", JSON_ARRAY));
        TRY(json_children(t, languages, &first));
        TRY(read_stop_lists(t, first, json_count(languages), options));
    }
    if (custom) {
        TRY(json_expect(t, custom, "stopwords.custom", JSON_ARRAY));
        TRY(json_children(t, custom, &options->first_custom_stop_word));
    }
    JSON_EACH (word, options->first_custom_stop_word) {
        TRY(json_expect(t, word, "stopwords.custom", JSON_STRING));
    }
    return STATUS_OK;
}

status analyzer_options_read(task *t, const json *object, analyzer_options *options) {
    int tokenizer = (int)options->tokenizer;
    bool lowercase = options->letter_case != CASE_KEEP;
    TRY(json_option_choice(t, object, "tokenizer", "word whitespace prefix multilingual",
                           &tokenizer));
    TRY(json_option_bool(t, object, "lowercase", &lowercase));
    options->tokenizer = (tokenizer_kind)tokenizer;
    options->letter_case = lowercase ? CASE_LOWER : CASE_KEEP;
    TRY(json_option_bool(t, object, "ascii_folding", &options->ascii_folding));
    TRY(json_option_size(t, object, "min_token_len", &options->min_token_len));
    TRY(json_option_size(t, object, "max_token_len", &options->max_token_len));
    const json *stop_words = json_get(object, "stopwords");
    const json *stemmer = json_get(object, "stemmer");
    if (stop_words) {
        TRY(read_stop_words(t, stop_words, options));
    }
    return stemmer ? read_stemmer(t, stemmer, options) : STATUS_OK;
}

status analyzer_options_set_language(task *t, const char *language, analyzer_options *options) {
    stop_list *list = NULL;
    TRY(TASK_NEW(t, list, 1));
    options->stop_lists = list;
    options->stop_list_count = stop_list_find(span_of(language), list);
    options->stemmer = stemmer_of(span_of(language));
    if (options->stop_list_count == 0 && !options->stemmer && strcmp(language, "none") != 0) {
        return fail(t, STATUS_INVALID, "language: expected one such as english, or none, got `%s`",
                    excerpt_of(span_of(language)).text);
    }
    return STATUS_OK;
}
