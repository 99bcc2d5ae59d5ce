#include "core/voicing/vocabulary.h"

/* What an entry does beside its rules. */
typedef enum {
    EFFECT_NONE,
    EFFECT_JAZZ,
    EFFECT_POWER,
    EFFECT_CAPO,
    EFFECT_TOP_STRINGS,
    EFFECT_MIDDLE_STRINGS,
    EFFECT_BOTTOM_STRINGS,
    EFFECT_EVERY_FINGER
} effect;

/* A rule without a value takes the next capture, or the last one again. */
typedef struct vocabulary_entry {
    const char *pattern;
    effect effect;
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
#define MEANS(words, ...)                                                                          \
    {                                                                                              \
        .pattern = words, .rules = { __VA_ARGS__ }                                                 \
    }

#define NO NEGATIONS
#define BARRE "barre|bar|barres|bars|barred|barring"
#define FINGER "finger|fingers"
#define STRING "string|strings|note|notes"
#define ROOT_ON "root|rooted ?note ?is ?on|at ?the "

/* Where several match, the one that covers the most words wins. */
static const entry vocabulary[] = {
    MEANS("easy|easiest|simple|beginner|beginners", FIXED(max_difficulty, "0.35")),
    MEANS("hard|difficult|advanced", FIXED(min_difficulty, "0.6")),
    MEANS(BARRE, FIXED(barre, "true")),
    MEANS(NO " ?a|any " BARRE, FIXED(barre, "false")),
    MEANS("open ?string|strings", FIXED(open_strings, "true")),
    MEANS("$count open string|strings", CAPTURED(open_strings, 0)),
    MEANS("open position", FIXED(open_strings, "true"), FIXED(max_fret, "4")),
    MEANS("first|1st position", FIXED(max_fret, "4")),
    MEANS(NO " ?any open ?string|strings", FIXED(open_strings, "false")),
    MEANS("movable|moveable", FIXED(open_strings, "false")),
    MEANS(NO " ?inner mutes|muted|muting|skips|skipped ?string|strings",
          FIXED(inner_mutes, "false")),
    MEANS("strummable", FIXED(inner_mutes, "false")),
    MEANS(NO " stretch|stretches|stretching", FIXED(max_span, "2")),
    MEANS("?max span ?of $count", CAPTURED(max_span, 0)),
    MEANS("?max $count " FINGER, CAPTURED(max_fingers, 0)),
    MEANS("at most $count " FINGER, CAPTURED(max_fingers, 0)),
    MEANS("up to $count " FINGER, CAPTURED(max_fingers, 0)),
    MEANS("$count " STRING, CAPTURED(strings, 0)),
    MEANS("at least $count " STRING, CAPTURED(min_strings, 0)),
    MEANS("at most $count " STRING, CAPTURED(max_strings, 0)),
    MEANS("triad|triads", FIXED(strings, "3")),

    MEANS("above|from|over|after|past ?the ?fret $number ?fret", CAPTURED(min_fret, 0)),
    MEANS("below|under|before|within ?the ?fret $number ?fret", CAPTURED(max_fret, 0)),
    MEANS("up to ?the ?fret $number ?fret", CAPTURED(max_fret, 0)),
    MEANS("?between|from fret|frets $number ?to|and ?fret $number", CAPTURED(min_fret, 0),
          CAPTURED(max_fret, 0)),
    MEANS("between ?the $number and ?the $number ?fret|frets", CAPTURED(min_fret, 0),
          CAPTURED(max_fret, 0)),
    MEANS("?at|on fret|position $number", CAPTURED(min_fret, 0), CAPTURED(max_fret, 4)),
    MEANS("?at|on ?the $nth fret", CAPTURED(min_fret, 0), CAPTURED(max_fret, 4)),
    MEANS("$nth position", CAPTURED(min_fret, 0), CAPTURED(max_fret, 4)),
    MEANS("near|around ?the ?fret $number ?fret", CAPTURED(min_fret, -2), CAPTURED(max_fret, 3)),
    MEANS("up the neck", FIXED(min_fret, "5")),

    MEANS("close|closed", FIXED(type, "close")),
    MEANS("drop2", FIXED(type, "drop2")),
    MEANS("drop 2|two", FIXED(type, "drop2")),
    MEANS("drop3", FIXED(type, "drop3")),
    MEANS("drop 3|three", FIXED(type, "drop3")),
    MEANS("root position", FIXED(inversion, "0")),
    MEANS("$nth inversion", CAPTURED(inversion, 0)),
    MEANS("inversion $count", CAPTURED(inversion, 0)),
    MEANS("root in|on|as ?the bass|bottom", FIXED(inversion, "0")),
    MEANS("third|3rd in|on|as ?the bass|bottom", FIXED(inversion, "1")),
    MEANS("fifth|5th in|on|as ?the bass|bottom", FIXED(inversion, "2")),
    MEANS("seventh|7th in|on|as ?the bass|bottom", FIXED(inversion, "3")),
    MEANS("$note in|on|as ?the bass|bottom", CAPTURED(bass, 0)),
    MEANS("with $note bass", CAPTURED(bass, 0)),
    MEANS("with a|an $note bass", CAPTURED(bass, 0)),
    MEANS("bass|over ?note $note", CAPTURED(bass, 0)),
    MEANS("$note in|on|as ?the top|melody", CAPTURED(top, 0)),
    MEANS("top|melody ?note $note", CAPTURED(top, 0)),

    MEANS("rootless", FIXED(rootless, "true")),
    MEANS("no|without|omit ?a|the root", FIXED(rootless, "true")),
    MEANS(ROOT_ON "?string $number ?string", CAPTURED(root_string, 0)),
    MEANS(ROOT_ON "?low $low string", CAPTURED(root_string, 0)),
    MEANS(ROOT_ON "high $high string", CAPTURED(root_string, 0)),
    MEANS("?on|from ?the $nth string ?root", CAPTURED(root_string, 0)),
    MEANS("?on|from ?the ?low $low string ?root", CAPTURED(root_string, 0)),
    MEANS("?on strings $strings", CAPTURED(string_set, 0)),
    MEANS("?on string set $strings", CAPTURED(string_set, 0)),
    {.pattern = "?on ?the top|highest $count strings", EFFECT_TOP_STRINGS},
    {.pattern = "?on ?the middle|inner $count strings", EFFECT_MIDDLE_STRINGS},
    {.pattern = "?on ?the bottom|lowest $count strings", EFFECT_BOTTOM_STRINGS},

    {.pattern = "jazz|jazzy ?style", EFFECT_JAZZ},
    {"shell|shells", EFFECT_JAZZ, {FIXED(type, "shell")}},
    {"chop", EFFECT_EVERY_FINGER, {FIXED(open_strings, "false")}},
    {.pattern = "power|powerchord|powerchords", EFFECT_POWER},
    {.pattern = "capo ?on|at ?the ?fret $number ?fret", EFFECT_CAPO},
    {.pattern = NO " ?a capo", EFFECT_CAPO},
};

term vocabulary_match(const sentence *s, size_t first) {
    term best = {0};
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++) {
        pattern_match m = sentence_match(s, first, vocabulary[i].pattern);
        best = m.length > best.words.length ? (term){&vocabulary[i], m} : best;
    }
    /* In "C on the top three strings", C is no top note. */
    bool is_cut_short =
        sentence_match(s, first, "$note in|on ?the top|bottom $count strings").length > 0;
    return is_cut_short ? (term){0} : best;
}

static status set_number(task *t, conditions *where, condition which, int number) {
    const char *value = task_format(t, "%d", number > 0 ? number : 0);
    return value ? conditions_set(t, where, which, span_of(value)) : STATUS_NO_MEMORY;
}

static status apply_rules(task *t, const term *found, conditions *where) {
    const pattern_match *m = &found->words;
    for (size_t i = 0; i < MAX_CAPTURES && found->entry->rules[i].exists; i++) {
        condition which = found->entry->rules[i].which;
        const char *value = found->entry->rules[i].value;
        size_t at = min_size(i, max_size(m->capture_count, 1) - 1);
        if (value || m->captures[at].number == NOT_A_NUMBER) {
            TRY(conditions_set(t, where, which, value ? span_of(value) : m->captures[at].text));
        } else {
            TRY(set_number(t, where, which, m->captures[at].number + found->entry->rules[i].shift));
        }
    }
    return STATUS_OK;
}

static status set_strings(task *t, int first, int count, conditions *where) {
    const char *range = task_format(t, "%d-%d", first, first + count - 1);
    return range ? conditions_set(t, where, WHERE_string_set, span_of(range)) : STATUS_NO_MEMORY;
}

static status check_capo(task *t, const fretboard *board, int capo) {
    return capo == board->capo
               ? STATUS_OK
               : fail(t, STATUS_INVALID,
                      "this set has capo %d: PUT /voicings/{name} with \"capo\": %d makes one to "
                      "search instead",
                      board->capo, capo);
}

status vocabulary_apply(task *t, const sentence *s, const term *found, voicing_query *query,
                        bool *is_power) {
    conditions *where = &query->where;
    int strings = s->board->strings;
    int number = found->words.captures[0].number;
    TRY(apply_rules(t, found, where));
    switch (found->entry->effect) {
    case EFFECT_JAZZ: query->style = STYLE_JAZZ; return STATUS_OK;
    case EFFECT_POWER: *is_power = true; return STATUS_OK;
    case EFFECT_CAPO: return check_capo(t, s->board, number);
    case EFFECT_TOP_STRINGS: return set_strings(t, 1, number, where);
    case EFFECT_MIDDLE_STRINGS: return set_strings(t, 1 + (strings - number) / 2, number, where);
    case EFFECT_BOTTOM_STRINGS: return set_strings(t, 1 + strings - number, number, where);
    case EFFECT_EVERY_FINGER: return set_number(t, where, WHERE_fingers, FINGERS);
    default: return STATUS_OK;
    }
}
