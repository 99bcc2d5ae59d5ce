#include "core/voicing/words.h"

#include <ctype.h>
#include <strings.h>

#include "core/json/text.h"

enum { MAX_PHRASE_BYTES = 2000 };

static bool is_alphanumeric(char c) {
    return isalnum((unsigned char)c);
}

/* A dash parts words only between two of them, so that C- keeps its sign. */
static bool dash_parts_words(span text, size_t at, size_t size) {
    if (at == 0 || at + size >= text.size) {
        return false;
    }
    char before = text.data[at - 1];
    char after = text.data[at + size];
    return (before == ' ' && after == ' ') || (after >= 'A' && after <= 'H') ||
           (is_alphanumeric(before) && is_alphanumeric(after));
}

/* The bytes at `at` that part two words; zero inside a word. */
static size_t separator_at(span text, size_t at) {
    static const char *const separators[] = {"->", "=>", "→", "\u00a0", ",",
                                             ";",  "?",  "!", "|",      "\""};
    static const char *const dashes[] = {"-", "–", "—"};
    span rest = span_after(text, at);
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        if (span_starts_with(rest, separators[i])) {
            return strlen(separators[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(dashes); i++) {
        if (span_starts_with(rest, dashes[i]) && dash_parts_words(text, at, strlen(dashes[i]))) {
            return strlen(dashes[i]);
        }
    }
    bool is_stop = rest.data[0] == '.' && (rest.size == 1 || isspace((unsigned char)rest.data[1]));
    return is_stop || isspace((unsigned char)rest.data[0]);
}

status sentence_split(task *t, const fretboard *board, span text, sentence *out) {
    if (text.size > MAX_PHRASE_BYTES) {
        return fail(t, STATUS_INVALID, "expected at most %d bytes, got %zu", MAX_PHRASE_BYTES,
                    text.size);
    }
    *out = (sentence){.board = board, .text = text};
    for (size_t at = 0, start = 0; at <= text.size;) {
        size_t separator = at < text.size ? separator_at(text, at) : 1;
        if (separator > 0 && at > start) {
            if (out->count == MAX_PHRASE_WORDS) {
                return fail(t, STATUS_INVALID, "expected at most %d words", MAX_PHRASE_WORDS);
            }
            out->words[out->count++] = (span){text.data + start, at - start};
        }
        at += max_size(separator, 1);
        start = separator > 0 ? at : start;
    }
    return STATUS_OK;
}

span sentence_text(const sentence *s, size_t first, size_t length) {
    span last = s->words[first + length - 1];
    return span_between(s->words[first].data, last.data + last.size);
}

size_t sentence_diagram(task *t, const sentence *s, size_t first, shape *out) {
    size_t strings = s->board->strings;
    if (first + strings <= s->count &&
        shape_parse(t, s->board, sentence_text(s, first, strings), out) == STATUS_OK) {
        return strings;
    }
    return shape_parse(t, s->board, s->words[first], out) == STATUS_OK;
}

span take_until(span *text, char end) {
    const char *found = memchr(text->data, end, text->size);
    span part = {text->data, found ? (size_t)(found - text->data) : text->size};
    *text = span_after(*text, part.size + (found != NULL));
    return part;
}

/* The word's place among words parted by |, counted from one; zero if it is not there. */
static int place_among(span word, span choices) {
    for (int place = 1; choices.size > 0; place++) {
        span choice = take_until(&choices, '|');
        if (choice.size == word.size && strncasecmp(choice.data, word.data, word.size) == 0) {
            return place;
        }
    }
    return 0;
}

bool word_is_among(span word, const char *choices) {
    return place_among(word, span_of(choices)) > 0;
}

bool sentence_has(const sentence *s, size_t at, const char *choices) {
    return at < s->count && word_is_among(s->words[at], choices);
}

static int read_number(span word, bool *is_ordinal) {
    int ordinal = place_among(word, span_of("first|second|third|fourth|fifth|sixth|seventh|eighth|"
                                            "ninth|tenth|eleventh|twelfth|thirteenth"));
    int cardinal = place_among(word, span_of("one|two|three|four|five|six|seven|eight|nine|ten|"
                                             "eleven|twelve|thirteen"));
    *is_ordinal = ordinal > 0;
    if (ordinal || cardinal) {
        return ordinal + cardinal;
    }
    int value = 0;
    size_t digits = 0;
    for (; digits < min_size(word.size, 2) && isdigit((unsigned char)word.data[digits]); digits++) {
        value = value * 10 + (word.data[digits] - '0');
    }
    *is_ordinal = word_is_among(span_after(word, digits), "st|nd|rd|th");
    return digits > 0 && (digits == word.size || *is_ordinal) ? value : NOT_A_NUMBER;
}

int word_number(span word) {
    bool is_ordinal = false;
    return read_number(word, &is_ordinal);
}

/* Each of these gives the number of words that it matched. */

static size_t match_number(const sentence *s, size_t at, span kind, int *number) {
    bool is_ordinal = false;
    *number = read_number(s->words[at], &is_ordinal);
    return *number != NOT_A_NUMBER && !word_is_among(kind, is_ordinal ? "$count" : "$nth");
}

static size_t match_note(const sentence *s, size_t at) {
    bool has_two = at + 1 < s->count && pitch_parse(sentence_text(s, at, 2)) != NO_PITCH;
    return has_two ? 2 : pitch_parse(s->words[at]) != NO_PITCH;
}

static size_t match_tuned_string(const sentence *s, size_t at, bool last, int *number) {
    size_t length = match_note(s, at);
    int pitch = length > 0 ? pitch_parse(sentence_text(s, at, length)) : NO_PITCH;
    for (int string = s->board->has_short_string; string < s->board->strings; string++) {
        if (s->board->tuning[string] % OCTAVE == pitch && (last || *number == NOT_A_NUMBER)) {
            *number = s->board->strings - string;
        }
    }
    return *number == NOT_A_NUMBER ? 0 : length;
}

static bool is_digits(span word) {
    for (; word.size > 0 && isdigit((unsigned char)word.data[0]); word = span_after(word, 1)) {
    }
    return word.size == 0;
}

static size_t match_strings(const sentence *s, size_t at) {
    size_t length = 0;
    while (at + length < s->count && is_digits(s->words[at + length]) &&
           !sentence_has(s, at + length + 1, "finger|fingers")) {
        length++;
    }
    return length > 1 || s->words[at].size > 1 ? length : 0;
}

static size_t match_part(const sentence *s, size_t at, span part, pattern_match *m) {
    if (part.data[0] != '$') {
        return place_among(s->words[at], part) > 0;
    }
    int number = NOT_A_NUMBER;
    size_t length = 0;
    if (word_is_among(part, "$note")) {
        length = match_note(s, at);
    } else if (word_is_among(part, "$strings")) {
        length = match_strings(s, at);
    } else if (word_is_among(part, "$low|$high")) {
        length = match_tuned_string(s, at, word_is_among(part, "$high"), &number);
    } else {
        length = match_number(s, at, part, &number);
    }
    if (length > 0 && m->capture_count < MAX_CAPTURES) {
        m->captures[m->capture_count].number = number;
        m->captures[m->capture_count++].text = sentence_text(s, at, length);
    }
    return length;
}

pattern_match sentence_match(const sentence *s, size_t first, const char *pattern) {
    pattern_match m = {0};
    for (span rest = span_of(pattern); rest.size > 0;) {
        span part = take_until(&rest, ' ');
        bool optional = take_word(&part, "?");
        size_t at = first + m.length;
        size_t length = at < s->count && !s->understood[at] ? match_part(s, at, part, &m) : 0;
        if (length == 0 && !optional) {
            return (pattern_match){0};
        }
        m.length += length;
    }
    return m;
}
