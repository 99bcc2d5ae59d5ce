#include "core/payload/analyzer.h"

#include <libstemmer.h>

#include "core/base/utf8.h"
#include "core/json/text.h"
#include "core/payload/characters.h"
#include "core/payload/lexicon.h"

/* A word's prefixes take the square of its length, so those past this are left out. */
enum { MOST_PREFIX_CHARACTERS = 256 };

/* No language has a longer word, and stemming one takes the square of its length. */
enum { MOST_STEMMED_BYTES = 1024 };

struct analyzer {
    analyzer_options options;
    lexicon stop_words;
    struct sb_stemmer *stemmer;
    buffer decomposed, folded, lowered;
    bool failed;
    /* Of the text in hand. */
    text_role role;
    token_visitor *visit;
    void *context;
};

static span mapped(analyzer *a, text_mapping *append, span text, buffer *room) {
    room->size = 0;
    append(text, room);
    a->failed |= room->failed;
    return room->size > 0 ? buffer_span(room) : span_of("");
}

static span in_case(analyzer *a, span word) {
    case_rule rule = a->options.letter_case;
    if (rule == CASE_KEEP) {
        return word;
    }
    return mapped(a, rule == CASE_FOLD ? append_folded_case : append_lower_case, word, &a->lowered);
}

static span stemmed(analyzer *a, span word) {
    if (!a->stemmer || word.size > MOST_STEMMED_BYTES) {
        return word;
    }
    const sb_symbol *stem =
        sb_stemmer_stem(a->stemmer, (const sb_symbol *)word.data, (int)word.size);
    a->failed |= !stem;
    return stem ? (span){(const char *)stem, (size_t)sb_stemmer_length(a->stemmer)} : word;
}

static void visit_prefixes(analyzer *a, span word, size_t length) {
    size_t longest = min_size(min_size(length, a->options.max_token_len), MOST_PREFIX_CHARACTERS);
    size_t shortest = a->role == TEXT_QUERY ? longest : max_size(a->options.min_token_len, 1);
    for (size_t count = shortest; count <= longest; count++) {
        a->visit(a->context, first_characters(word, count));
    }
}

static void visit_word(analyzer *a, span word) {
    bool is_prefix = a->options.tokenizer == TOKENIZER_PREFIX;
    if (a->options.ascii_folding) {
        word = mapped(a, append_folded_to_ascii, word, &a->folded);
    }
    word = in_case(a, word);
    /* "the" is a stop word, but also the start of "theory". */
    if (!(is_prefix && a->role == TEXT_QUERY) && lexicon_find(&a->stop_words, word) != NO_CODE) {
        return;
    }
    word = stemmed(a, word);
    size_t length = count_characters(word);
    if (length == 0 || length < a->options.min_token_len || a->failed) {
        return;
    }
    if (is_prefix) {
        visit_prefixes(a, word, length);
    } else if (length <= a->options.max_token_len) {
        a->visit(a->context, word);
    }
}

typedef bool character_class(uint32_t code);

/* Takes the longest start of `rest` whose characters all are, or all are not, of the class. */
ALWAYS_INLINE span take_run(span *rest, character_class *belongs, bool wanted) {
    const char *start = rest->data;
    for (span after = *rest; after.size > 0 && belongs(utf8_take(&after)) == wanted;) {
        *rest = after;
    }
    return span_between(start, rest->data);
}

/* Visits each run of the characters that are, or are not, of the class. */
static void split(analyzer *a, span text, character_class *belongs, bool wanted,
                  void (*visit)(analyzer *, span)) {
    for (take_run(&text, belongs, !wanted); text.size > 0; take_run(&text, belongs, !wanted)) {
        visit(a, take_run(&text, belongs, wanted));
    }
}

/* A character with the marks upon it. */
static span take_cluster(span *rest) {
    const char *start = rest->data;
    utf8_take(rest);
    take_run(rest, is_combining_mark, true);
    return span_between(start, rest->data);
}

static void visit_pairs(analyzer *a, span run) {
    span previous = {0};
    while (run.size > 0) {
        span single = take_cluster(&run);
        if (previous.data) {
            visit_word(a, span_between(previous.data, run.data));
        }
        if (a->role == TEXT_DOCUMENT || (!previous.data && run.size == 0)) {
            visit_word(a, single);
        }
        previous = single;
    }
}

static void visit_scripts(analyzer *a, span run) {
    while (run.size > 0) {
        span spaced = take_run(&run, is_unspaced, false);
        span rest = spaced;
        if (take_run(&rest, is_letter, false).size < spaced.size) {
            visit_word(a, spaced);
        }
        visit_pairs(a, take_run(&run, is_unspaced, true));
    }
}

static bool is_part_of_word(uint32_t code) {
    return is_letter_or_digit(code) || is_combining_mark(code);
}

static span decomposed(analyzer *a, span text) {
    return a->options.tokenizer == TOKENIZER_MULTILINGUAL
               ? mapped(a, append_decomposed, text, &a->decomposed)
               : text;
}

bool analyze(analyzer *a, span text, text_role role, token_visitor *visit, void *context) {
    a->role = role;
    a->visit = visit;
    a->context = context;
    switch (a->options.tokenizer) {
    case TOKENIZER_WHITESPACE: split(a, text, is_white_space, false, visit_word); break;
    case TOKENIZER_MULTILINGUAL:
        split(a, decomposed(a, text), is_part_of_word, true, visit_scripts);
        break;
    default: split(a, text, is_letter_or_digit, true, visit_word);
    }
    return !a->failed;
}

/* As in Qdrant it keeps its accents, so folding lets "für" through as "fur". */
static void add_stop_word(analyzer *a, span word) {
    a->failed |= lexicon_add(&a->stop_words, in_case(a, word)) == NO_CODE;
}

static void destroy_analyzer(void *object) {
    analyzer *a = object;
    sb_stemmer_delete(a->stemmer);
    lexicon_free(&a->stop_words);
    buffer_free(&a->decomposed);
    buffer_free(&a->folded);
    buffer_free(&a->lowered);
}

status analyzer_create(task *t, const analyzer_options *options, analyzer **out) {
    analyzer *a = NULL;
    TRY(TASK_NEW(t, a, 1));
    TRY(task_defer(t, destroy_analyzer, a));
    a->options = *options;
    for (size_t i = 0; i < options->stop_list_count; i++) {
        for (span rest = options->stop_lists[i].words, word; stop_list_next(&rest, &word);) {
            add_stop_word(a, word);
        }
    }
    JSON_EACH (word, options->first_custom_stop_word) {
        add_stop_word(a, json_text(word));
    }
    if (options->tokenizer == TOKENIZER_MULTILINGUAL) {
        a->options.letter_case = CASE_FOLD;
    }
    if (options->stemmer) {
        a->stemmer = sb_stemmer_new(options->stemmer, "UTF_8");
        a->failed |= !a->stemmer;
    }
    *out = a;
    return a->failed ? fail_memory(t) : STATUS_OK;
}
