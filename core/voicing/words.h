/* A line of text as words, and patterns that match them. */
#pragma once

#include "core/voicing/query.h"

enum { MAX_CAPTURES = 2, NOT_A_NUMBER = -1 };

#define NEGATIONS "no|not|non|without|avoid"

typedef struct {
    const fretboard *board;
    span text;
    span words[MAX_PHRASE_WORDS];
    size_t count;
    bool understood[MAX_PHRASE_WORDS];
} sentence;

/* Parts the words at spaces, punctuation, bar lines and arrows. */
status sentence_split(task *t, const fretboard *board, span text, sentence *out);
/* The text from the word `first` through `length` words, with what lies between them. */
span sentence_text(const sentence *s, size_t first, size_t length);
/* Whether there is such a word, and it is one of `choices` in either case. Those are parted by |.
 */
bool sentence_has(const sentence *s, size_t at, const char *choices);
/* The number of words from `first` that make a diagram; zero if they make none. */
size_t sentence_diagram(task *t, const sentence *s, size_t first, shape *out);

/* Takes the text as far as the next `end`, and consumes that too. */
span take_until(span *text, char end);
bool word_is_among(span word, const char *choices);
/* From 5, five, 5th or fifth. */
int word_number(span word);

typedef struct {
    size_t length; /* in words; zero if the pattern does not match */
    size_t capture_count;
    struct {
        int number; /* NOT_A_NUMBER for a note or for strings */
        span text;
    } captures[MAX_CAPTURES];
} pattern_match;

/* A pattern is words parted by spaces: `a|b` is either, and a leading `?` makes one optional. These
 * capture: $number, of which $count is no ordinal and $nth is one; $note; $strings, a run of their
 * numbers; and $low and $high, the number of the first and last string that is tuned to a note. */
pattern_match sentence_match(const sentence *s, size_t first, const char *pattern);
