#include "core/voicing/leftovers.h"

#include <ctype.h>
#include <strings.h>

#include "core/base/buffer.h"
#include "core/json/text.h"

#define FILLERS                                                                                    \
    "a|an|the|and|with|for|of|in|on|to|me|i|how|do|can|play|show|find|give|some|please|chord|"     \
    "chords|voicing|voicings|shape|shapes|like|similar|position|guitar|ukulele|progression|then|"  \
    "into"

/* The terms that a misspelling is corrected to, the commonest first. */
#define TERMS                                                                                      \
    "minor|major|min|maj|sharp|flat|diminished|augmented|suspended|dominant|altered|dim|aug|sus|"  \
    "add|added|seventh|ninth|eleventh|thirteenth|sixth|fifth|power"

#define OTHER_HARMONY                                                                              \
    "m|mi|ma|dom|alt|half|halfdim|omit|omitted|natural|raised|lowered|flatted|flattened|sharped|"  \
    "sharpened|sharps|flats|minors|majors|thirds|fifths|sixths|sevenths|ninths|root|slash|"        \
    "tritone|hendrix|neapolitan|ionian|dorian|phrygian|lydian|mixolydian|aeolian|locrian|"         \
    "dur|moll|mol|mineur|majeur|minore|maggiore|menor|mayor|maior|bemol|bémol|bemolle|dièse|"    \
    "diesis|sostenido|sustenido|"                                                                  \
    "capo|drop|dadgad|tuned|transpose|transposed|semitone|semitones|step|steps|relative|"          \
    "substitute|substitution|instead|except|melody"

enum { LONGEST_TERM = 16 };

bool leftover_is_filler(span word) {
    return word_is_among(word, FILLERS);
}

static bool same_letter(span a, size_t i, span b, size_t j) {
    return tolower((unsigned char)a.data[i - 1]) == b.data[j - 1];
}

/* Letters added, lost, changed or swapped with a neighbour. `term` is in lower case. */
static size_t edit_distance(span word, span term) {
    size_t least[LONGEST_TERM + 1][LONGEST_TERM + 1];
    for (size_t i = 0; i <= word.size; i++) {
        for (size_t j = 0; j <= term.size; j++) {
            size_t edits = i + j;
            if (i > 0 && j > 0) {
                edits = min_size(least[i - 1][j - 1] + !same_letter(word, i, term, j),
                                 min_size(least[i - 1][j], least[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && same_letter(word, i, term, j - 1) &&
                same_letter(word, i - 1, term, j)) {
                edits = min_size(edits, least[i - 2][j - 2] + 1);
            }
            least[i][j] = edits;
        }
    }
    return least[word.size][term.size];
}

/* The term that a word misspells or shortens. It is empty if there is none. */
static span nearest_term(span word) {
    for (span terms = span_of(TERMS);
         word.size > 1 && word.size <= LONGEST_TERM && terms.size > 0;) {
        span term = take_until(&terms, '|');
        if (!same_letter(word, 1, term, 1)) {
            continue;
        }
        size_t edits = edit_distance(word, term);
        if (edits <= (term.size > 7 ? 2U : 1U) ||
            (word.size > 3 && word.size < term.size &&
             strncasecmp(word.data, term.data, word.size) == 0)) {
            return term;
        }
    }
    return (span){0};
}

static span leading_letters(span word) {
    size_t size = 0;
    while (size < word.size && isalpha((unsigned char)word.data[size])) {
        size++;
    }
    return (span){word.data, size};
}

static bool is_wrapping(char c) {
    return c != '\0' && strchr("()[]{}'*_:.", c);
}

static span unwrapped(span word) {
    while (word.size > 0 && is_wrapping(word.data[0])) {
        word = span_after(word, 1);
    }
    while (word.size > 0 && is_wrapping(word.data[word.size - 1])) {
        word.size--;
    }
    return word;
}

/* Whether it has a number or a sign, as Gx7, #11 and / have. */
static bool is_notation(span word) {
    static const char *const signs[] = {"#", "♯", "♭", "♮", "/", "+", "-", "−", "%", "^",
                                        "Δ", "∆", "△", "°", "º", "˚", "ø", "Ø", "∅"};
    span rest = span_after(word, leading_letters(word).size);
    bool joins_words = span_starts_with(rest, "/") && word.size - rest.size > 2;
    for (size_t i = 0; i < COUNT_OF(signs) && !joins_words; i++) {
        if (span_starts_with(rest, signs[i])) {
            return true;
        }
    }
    return rest.size > 0 && (isdigit((unsigned char)rest.data[0]) || rest.data[0] == '(');
}

/* Such as Dminr, Amm or Fmj. */
static bool is_misspelt_symbol(span word) {
    int root = 0;
    return isupper((unsigned char)word.data[0]) && take_note(&word, &root) &&
           (word.size > 2 ? nearest_term(word).size > 0 : take_word(&word, "m"));
}

/* A "not" that the vocabulary did not take reverses what follows it. */
static bool negates(const sentence *s, size_t at) {
    if (!sentence_has(s, at, NEGATIONS "|don't|dont|never|than")) {
        return false;
    }
    size_t next = at + 1;
    while (sentence_has(s, next, "a|an|the|any|too|very|so|want|need|use") &&
           !s->understood[next]) {
        next++;
    }
    return next < s->count && s->understood[next];
}

static bool changes_pitch(const sentence *s, size_t at) {
    return sentence_match(s, at, "up|down ?by a|an|one tone|octave").length > 0 ||
           sentence_match(s, at, "tone|fret higher|lower|up|down").length > 0 ||
           (sentence_has(s, at, "tuning") && !sentence_has(s, at - 1, "standard"));
}

bool leftover_matters(task *t, const sentence *s, size_t at, bool follows_chord) {
    span word = unwrapped(s->words[at]);
    if (word.size == 0 || leftover_is_filler(s->words[at])) {
        return false;
    }
    chord c;
    bool is_wrapped_chord = word.size < s->words[at].size && chord_parse(t, word, &c) == STATUS_OK;
    return is_wrapped_chord || word_is_among(word, TERMS "|" OTHER_HARMONY) ||
           word_number(word) > 1 || is_notation(word) || is_misspelt_symbol(word) ||
           negates(s, at) || changes_pitch(s, at) ||
           (follows_chord && (nearest_term(word).size > 0 || word_is_among(word, "bass")));
}

static void respell_word(buffer *out, span word) {
    span rest = word;
    int root = 0;
    if (nearest_term(leading_letters(word)).size == 0 && take_note(&rest, &root)) {
        buffer_append(out, word.data, word.size - rest.size);
    }
    span letters = leading_letters(rest);
    span term = word_is_among(letters, TERMS) ? letters : nearest_term(letters);
    if (term.size > 0) {
        buffer_append(out, term.data, term.size);
        rest = span_after(rest, letters.size);
    }
    buffer_append(out, rest.data, rest.size);
}

status leftovers_respell(task *t, const sentence *s, span *out) {
    buffer *text = NULL;
    TRY(buffer_create(t, &text));
    for (size_t at = 0; at < s->count; at++) {
        buffer_append_text(text, at > 0 ? " " : "");
        if (s->understood[at] || leftover_is_filler(s->words[at])) {
            buffer_append(text, s->words[at].data, s->words[at].size);
        } else {
            respell_word(text, s->words[at]);
        }
    }
    *out = buffer_span(text);
    return buffer_status(t, text);
}
