/* Turns text into tokens, as Qdrant's text indexes and its BM25 do. Each word has its accents
 * folded, is put in lower case, dropped if it is a stop word, stemmed, and dropped if its length is
 * out of bounds, in that order. */
#pragma once

#include "core/json/json.h"
#include "core/payload/stop_words.h"

typedef enum {
    TOKENIZER_WORD,       /* runs of letters and digits */
    TOKENIZER_WHITESPACE, /* runs of anything but space */
    TOKENIZER_PREFIX,     /* a document's tokens are all the beginnings of its words */
    /* Words with a letter, without case or accents. Scripts that have no spaces are cut into single
     * characters and overlapping pairs, so that a word is found with no dictionary. */
    TOKENIZER_MULTILINGUAL
} tokenizer_kind;

typedef enum { CASE_KEEP, CASE_LOWER, CASE_FOLD } case_rule;

/* It borrows from the task and the document that it was read in. */
typedef struct {
    tokenizer_kind tokenizer;
    case_rule letter_case;
    bool ascii_folding;
    size_t min_token_len, max_token_len; /* in characters */
    const stop_list *stop_lists;
    size_t stop_list_count;
    const json *first_custom_stop_word;
    const char *stemmer; /* a Snowball language, or NULL */
} analyzer_options;

#define ANALYZER_DEFAULTS ((analyzer_options){.letter_case = CASE_LOWER, .max_token_len = SIZE_MAX})

/* What analyzer_options_read() looks at. The caller refuses the members that nobody knows. */
#define ANALYZER_FIELDS                                                                            \
    "tokenizer lowercase ascii_folding min_token_len max_token_len stopwords stemmer"

/* Changes those options that `object` has. It may be NULL. */
status analyzer_options_read(task *t, const json *object, analyzer_options *options);
/* Sets the stop words and the stemmer to those of a language, as far as it has them. */
status analyzer_options_set_language(task *t, const char *language, analyzer_options *options);

/* It lives in the task, and serves one thread at a time. */
typedef struct analyzer analyzer;

status analyzer_create(task *t, const analyzer_options *options, analyzer **out);

/* A query's tokens are the fewest that find the text among a document's. */
typedef enum { TEXT_DOCUMENT, TEXT_QUERY } text_role;

/* The token lasts only for the call. */
typedef void token_visitor(void *context, span token);

/* Visits the tokens in order, repeats too. False if memory ran out. */
bool analyze(analyzer *a, span text, text_role role, token_visitor *visit, void *context);
