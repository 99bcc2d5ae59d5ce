/* Reads a line of words from left to right. At each word it takes a pattern of the vocabulary, or
 * else the longest chord symbol or diagram. Whatever is left is reported, never guessed at. */
#include <ctype.h>
#include <strings.h>

#include "core/voicing/query.h"

enum { MAX_PHRASE_BYTES = 400, MAX_CAPTURES = 2 };

/* A pattern is words parted by spaces: `a|b` is either, and a leading `?` makes one optional. N
 * captures a number, Nth an ordinal and NOTE a note. A rule without a value takes the next capture,
 * or the last one again. */
typedef struct {
    const char *pattern;
    struct {
        bool exists;
        condition which;
        const char *value;
        int shift; /* added to a captured number */
    } rules[MAX_CAPTURES];
} entry;

#define FIXED(name, value)                                                                         \
    { true, WHERE_##name, value, 0 }
#define CAPTURED(name, shift)                                                                      \
    { true, WHERE_##name, NULL, shift }

#define NO "no|not|non|without|avoid"
#define BARRE "barre|bar|barres|bars|barred|barring"
#define FINGER "finger|fingers"
#define STRING "string|strings|note|notes"

/* Where several match, the one that covers the most words wins. */
static const entry vocabulary[] = {
    {"easy|easiest|simple|beginner|beginners", {FIXED(max_difficulty, "0.35")}},
    {"hard|difficult|advanced", {FIXED(min_difficulty, "0.6")}},
    {BARRE, {FIXED(barre, "true")}},
    {NO " ?a|any " BARRE, {FIXED(barre, "false")}},
    {"open ?string|strings", {FIXED(open_strings, "true")}},
    {"open position", {FIXED(open_strings, "true"), FIXED(max_fret, "4")}},
    {"first|1st position", {FIXED(max_fret, "4")}},
    {NO " open ?string|strings", {FIXED(open_strings, "false")}},
    {"movable|moveable", {FIXED(open_strings, "false")}},
    {NO " ?inner mutes|muted|muting|skips|skipped ?string|strings", {FIXED(inner_mutes, "false")}},
    {"strummable", {FIXED(inner_mutes, "false")}},
    {NO " stretch|stretches|stretching", {FIXED(max_span, "2")}},
    {"?max span ?of N", {CAPTURED(max_span, 0)}},
    {"N " FINGER, {CAPTURED(max_fingers, 0)}},
    {"at most N " FINGER, {CAPTURED(max_fingers, 0)}},
    {"up to N " FINGER, {CAPTURED(max_fingers, 0)}},
    {"max N " FINGER, {CAPTURED(max_fingers, 0)}},
    {"N " STRING, {CAPTURED(strings, 0)}},
    {"at least N " STRING, {CAPTURED(min_strings, 0)}},
    {"at most N " STRING, {CAPTURED(max_strings, 0)}},
    {"above|from|over|after|past ?the ?fret N ?fret", {CAPTURED(min_fret, 0)}},
    {"below|under|before|within ?the ?fret N ?fret", {CAPTURED(max_fret, 0)}},
    {"up to ?the ?fret N ?fret", {CAPTURED(max_fret, 0)}},
    {"?between|from fret|frets N ?to|and ?fret N", {CAPTURED(min_fret, 0), CAPTURED(max_fret, 0)}},
    {"between ?the N and ?the N ?fret|frets", {CAPTURED(min_fret, 0), CAPTURED(max_fret, 0)}},
    {"?at|on fret|position N", {CAPTURED(min_fret, 0), CAPTURED(max_fret, 4)}},
    {"?at|on ?the Nth fret", {CAPTURED(min_fret, 0), CAPTURED(max_fret, 4)}},
    {"near|around ?the ?fret N ?fret", {CAPTURED(min_fret, -2), CAPTURED(max_fret, 3)}},
    {"up the neck", {FIXED(min_fret, "5")}},
    {"close|closed", {FIXED(type, "close")}},
    {"shell|shells", {FIXED(type, "shell")}},
    {"drop2", {FIXED(type, "drop2")}},
    {"drop 2|two", {FIXED(type, "drop2")}},
    {"drop3", {FIXED(type, "drop3")}},
    {"drop 3|three", {FIXED(type, "drop3")}},
    {"root position", {FIXED(inversion, "0")}},
    {"Nth inversion", {CAPTURED(inversion, 0)}},
    {"inversion N", {CAPTURED(inversion, 0)}},
    {"NOTE in|on|as ?the bass|bottom", {CAPTURED(bass, 0)}},
    {"with NOTE bass", {CAPTURED(bass, 0)}},
    {"bass|over ?note NOTE", {CAPTURED(bass, 0)}},
    {"NOTE in|on|as ?the top|melody", {CAPTURED(top, 0)}},
    {"top|melody ?note NOTE", {CAPTURED(top, 0)}},
};

#define FILLERS                                                                                    \
    "a|an|the|and|with|for|of|in|on|to|me|i|how|do|can|play|show|find|give|some|please|chord|"     \
    "chords|voicing|voicings|shape|shapes|like|similar|position|guitar|ukulele"

typedef struct {
    span words[MAX_PHRASE_WORDS];
    size_t count;
    bool understood[MAX_PHRASE_WORDS];
} sentence;

typedef struct {
    const entry *entry;
    size_t length; /* in words */
    int captures[MAX_CAPTURES];
    size_t capture_count;
} match;

static span take_until(span *text, char end) {
    const char *found = memchr(text->data, end, text->size);
    span part = {text->data, found ? (size_t)(found - text->data) : text->size};
    size_t used = part.size + (found != NULL);
    *text = (span){text->data + used, text->size - used};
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

/* Negative if the word is not a number. */
static int read_number(span word, bool ordinal_only) {
    int named = place_among(word, span_of("first|second|third|fourth|fifth|sixth|seventh|eighth|"
                                          "ninth|tenth|eleventh|twelfth"));
    if (!named && !ordinal_only) {
        named = place_among(word, span_of("one|two|three|four|five|six|seven|eight|nine|ten|"
                                          "eleven|twelve"));
    }
    if (named) {
        return named;
    }
    int value = 0;
    size_t digits = 0;
    for (; digits < min_size(word.size, 2) && isdigit((unsigned char)word.data[digits]); digits++) {
        value = value * 10 + (word.data[digits] - '0');
    }
    span ending = {word.data + digits, word.size - digits};
    bool fits = ending.size > 0 ? place_among(ending, span_of("st|nd|rd|th")) : !ordinal_only;
    return digits > 0 && fits ? value : -1;
}

static bool match_word(span part, span word, match *m) {
    if (part.data[0] != 'N') {
        return place_among(word, part) > 0;
    }
    int value =
        span_equals(part, span_of("NOTE")) ? pitch_parse(word) : read_number(word, part.size > 1);
    if (value >= 0 && m->capture_count < MAX_CAPTURES) {
        m->captures[m->capture_count++] = value;
    }
    return value >= 0;
}

/* Its length is zero if no pattern starts at that word. */
static match match_vocabulary(const sentence *s, size_t first) {
    match best = {0};
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++) {
        match m = {.entry = &vocabulary[i]};
        bool alive = true;
        for (span pattern = span_of(vocabulary[i].pattern); alive && pattern.size > 0;) {
            span part = take_until(&pattern, ' ');
            bool optional = take_word(&part, "?");
            size_t at = first + m.length;
            bool found = at < s->count && match_word(part, s->words[at], &m);
            m.length += found;
            alive = found || optional;
        }
        best = alive && m.length > best.length ? m : best;
    }
    return best;
}

static status apply(task *t, const match *m, conditions *where) {
    for (size_t i = 0; i < MAX_CAPTURES && m->entry->rules[i].exists; i++) {
        condition which = m->entry->rules[i].which;
        const char *value = m->entry->rules[i].value;
        if (m->capture_count > 0) {
            int number = m->captures[min_size(i, m->capture_count - 1)] + m->entry->rules[i].shift;
            value = which == WHERE_bass || which == WHERE_top
                        ? pitch_name(number)
                        : task_format(t, "%d", number > 0 ? number : 0);
        }
        TRY(value ? conditions_set(t, where, which, span_of(value)) : STATUS_NO_MEMORY);
    }
    return STATUS_OK;
}

/* A hyphen parts words only between two of them, so that C- keeps its sign. */
static bool parts_words(span text, size_t at) {
    char c = text.data[at];
    bool is_last = at + 1 == text.size;
    bool inside = at > 0 && !is_last && isalnum((unsigned char)text.data[at - 1]) &&
                  isalnum((unsigned char)text.data[at + 1]);
    bool ends_word = is_last || text.data[at + 1] == ' ';
    return isspace((unsigned char)c) || c == ',' || c == '?' || c == '!' || c == ';' || c == '"' ||
           (c == '-' && inside) || (c == '.' && ends_word);
}

static status split(task *t, span phrase, sentence *s) {
    for (size_t at = 0, start = 0; at <= phrase.size; at++) {
        if (at < phrase.size && !parts_words(phrase, at)) {
            continue;
        }
        if (at > start && s->count == MAX_PHRASE_WORDS) {
            return fail(t, STATUS_INVALID, "expected at most %d words", MAX_PHRASE_WORDS);
        }
        if (at > start) {
            s->words[s->count++] = (span){phrase.data + start, at - start};
        }
        start = at + 1;
    }
    return STATUS_OK;
}

/* The chord or diagram that a phrase is about. */
typedef struct {
    size_t first, length;
    int strength; /* "a" and "am" may be only words, so they yield to any other */
    bool by_chord;
    chord chord;
    shape like;
} subject;

static subject read_subject(task *t, const fretboard *board, const sentence *s, size_t first) {
    size_t end = first + 1;
    while (end < s->count && match_vocabulary(s, end).length == 0) {
        end++;
    }
    for (; end > first; end--) {
        const char *start = s->words[first].data;
        span text = {start, (size_t)(s->words[end - 1].data - start) + s->words[end - 1].size};
        subject found = {.first = first, .length = end - first, .strength = 4};
        if (shape_parse(t, board, text, &found.like) == STATUS_OK) {
            return found;
        }
        if (chord_parse(t, text, &found.chord) == STATUS_OK &&
            !place_among(text, span_of("do|go"))) {
            bool is_article = place_among(text, span_of("a"));
            found.by_chord = true;
            found.strength = (is_article ? 1 : 3) + (isupper((unsigned char)*start) != 0);
            return found;
        }
    }
    return (subject){0};
}

static void mark_understood(sentence *s, size_t first, size_t length) {
    for (size_t i = first; i < first + length; i++) {
        s->understood[i] = true;
    }
}

status voicing_read_phrase(task *t, const fretboard *board, span phrase, voicing_query *query) {
    if (phrase.size > MAX_PHRASE_BYTES) {
        return fail(t, STATUS_INVALID, "expected at most %d bytes, got %zu", MAX_PHRASE_BYTES,
                    phrase.size);
    }
    sentence s = {0};
    TRY(split(t, phrase, &s));
    subject best = {0};
    for (size_t at = 0; at < s.count;) {
        match m = match_vocabulary(&s, at);
        if (m.length > 0) {
            TRY(apply(t, &m, &query->where));
            mark_understood(&s, at, m.length);
            at += m.length;
            continue;
        }
        subject found = read_subject(t, board, &s, at);
        best = found.strength > best.strength ? found : best;
        at += max_size(found.length, 1);
    }
    if (best.length == 0) {
        return fail(t, STATUS_INVALID,
                    "expected a chord such as Am7 or a diagram of %d strings among the words, got "
                    "\"%.*s\"",
                    board->strings, (int)phrase.size, phrase.data);
    }
    mark_understood(&s, best.first, best.length);
    query->by_chord = best.by_chord;
    query->chord = best.chord;
    query->like = best.like;
    for (size_t i = 0; i < s.count; i++) {
        if (!s.understood[i] && !place_among(s.words[i], span_of(FILLERS))) {
            query->ignored[query->ignored_count++] = s.words[i];
        }
    }
    return STATUS_OK;
}
