/* Chord symbols as people type them. After the root comes a run of signs and numbers, each of which
 * changes the degrees; the first that makes no sense where it stands ends the symbol. */
#include <ctype.h>

#include "core/json/text.h"
#include "core/voicing/chord.h"

enum { MAX_SYMBOL_BYTES = 80 };

typedef enum {
    SIGN_NONE,
    SIGN_MAJOR,
    SIGN_TRIANGLE,
    SIGN_MINOR,
    SIGN_DOMINANT,
    SIGN_DIMINISHED,
    SIGN_HALF_DIMINISHED,
    SIGN_AUGMENTED,
    SIGN_SUSPENDED,
    SIGN_ALTERED,
    SIGN_ADD,
    SIGN_OMIT,
    SIGN_FLAT,
    SIGN_SHARP,
    SIGN_MINUS,
    SIGN_PLUS
} sign;

enum { MAX_SPELLINGS = 9 };

/* A spelling comes before any other that it starts with. */
static const struct {
    sign means;
    const char *spellings[MAX_SPELLINGS];
} signs[] = {
    {SIGN_MAJOR, {"major", "maj"}},
    {SIGN_TRIANGLE, {"Δ", "∆", "△", "^"}},
    {SIGN_MINOR, {"minor", "min", "mi"}},
    {SIGN_DOMINANT, {"dominant", "dom"}},
    {SIGN_OMIT, {"without the", "without a", "without", "omitted", "omit", "no"}},
    {SIGN_DIMINISHED, {"diminished", "dim", "°", "º", "˚", "o"}},
    {SIGN_HALF_DIMINISHED,
     {"half-diminished", "half diminished", "half-dim", "half dim", "halfdim", "h", "ø", "Ø", "∅"}},
    {SIGN_AUGMENTED, {"augmented", "aug"}},
    {SIGN_SUSPENDED, {"suspended", "sus"}},
    {SIGN_ALTERED, {"altered", "alt"}},
    {SIGN_ADD, {"added", "add"}},
    {SIGN_FLAT, {"flattened", "flatted", "flat", "lowered", "b", "♭"}},
    {SIGN_SHARP, {"sharpened", "sharped", "sharp", "raised", "#", "♯"}},
    {SIGN_MINUS, {"-", "−", "–"}},
    {SIGN_PLUS, {"+"}},
};

typedef struct {
    span rest;
    degree_set degrees;
    bool major, diminished; /* they choose the seventh */
    bool has_seventh, has_number;
    int pieces; /* read so far */
    bool in_brackets, after_sign;
    bool from_url;
} reader;

static bool next_is(span text, int (*kind)(int)) {
    return text.size > 0 && kind((unsigned char)text.data[0]);
}

static sign take_sign(span *text) {
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        for (size_t k = 0; k < MAX_SPELLINGS && signs[i].spellings[k]; k++) {
            if (take_word(text, signs[i].spellings[k])) {
                return signs[i].means;
            }
        }
    }
    /* The "ma" of madd9 is no major, and only in a lone m does case matter. */
    span after = *text;
    if (take_word(&after, "ma") && !next_is(after, isalpha)) {
        *text = after;
        return SIGN_MAJOR;
    }
    bool capital = next_is(*text, isupper);
    return !take_word(text, "m") ? SIGN_NONE : capital ? SIGN_MAJOR : SIGN_MINOR;
}

/* Zero if there is none. */
static int take_number(span *text) {
    static const struct {
        const char *spelling;
        int value;
    } numbers[] = {{"11", 11},      {"13", 13},   {"2", 2},    {"3", 3},     {"4", 4},
                   {"5", 5},        {"6", 6},     {"7", 7},    {"9", 9},     {"two", 2},
                   {"second", 2},   {"third", 3}, {"four", 4}, {"fifth", 5}, {"five", 5},
                   {"six", 6},      {"seven", 7}, {"nine", 9}, {"ninth", 9}, {"eleven", 11},
                   {"thirteen", 13}};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (take_word(text, numbers[i].spelling)) {
            (void)(take_word(text, "th") || take_word(text, "rd") || take_word(text, "nd"));
            return numbers[i].value;
        }
    }
    return 0;
}

static int take_argument(reader *r) {
    take_word(&r->rest, " ");
    return take_number(&r->rest);
}

/* Fails if there is nothing to add, or the chord has it already. */
static bool replace(reader *r, degree_set old, degree_set added) {
    bool is_new = added & ~r->degrees;
    r->degrees = (r->degrees & ~old) | added;
    return is_new;
}

static bool read_alteration(reader *r, bool sharp) {
    switch (take_argument(r)) {
    case 5: return replace(r, FIFTH, sharp ? SHARP_FIFTH : FLAT_FIFTH);
    case 2:
    case 9: return replace(r, 0, sharp ? SHARP_NINTH : FLAT_NINTH);
    case 7: {
        bool is_new = !sharp && !r->has_seventh && !r->major && !r->diminished;
        r->has_seventh = r->has_number = true;
        return is_new;
    }
    case 4:
    case 11: return sharp && replace(r, 0, SHARP_ELEVENTH);
    case 6:
    case 13: return !sharp && replace(r, 0, FLAT_THIRTEENTH);
    default: return false;
    }
}

static bool add_degree(reader *r, int number) {
    switch (number) {
    case 2:
    case 9: return replace(r, 0, NINTH);
    case 4:
    case 11: return replace(r, 0, ELEVENTH);
    case 6:
    case 13: return replace(r, 0, SIXTH);
    default: return false;
    }
}

static bool read_addition(reader *r) {
    take_word(&r->rest, " ");
    switch (take_sign(&r->rest)) {
    case SIGN_NONE: return add_degree(r, take_number(&r->rest));
    case SIGN_FLAT: return read_alteration(r, false);
    case SIGN_SHARP: return read_alteration(r, true);
    default: return false;
    }
}

static bool read_omission(reader *r) {
    int number = take_argument(r);
    degree_set gone = r->degrees & (number == 3 ? THIRDS : number == 5 ? FIFTH : 0);
    r->degrees &= ~gone;
    return gone != 0 && r->degrees != ROOT && !r->diminished;
}

static bool read_suspension(reader *r) {
    degree_set held = 0;
    span after = r->rest;
    take_word(&after, " ");
    for (int number = take_number(&after); number == 2 || number == 4;
         number = take_number(&after)) {
        held |= number == 2 ? SECOND : FOURTH;
        r->rest = after;
    }
    return replace(r, MAJOR_THIRD, held ? held : FOURTH) && !(r->degrees & MINOR_THIRD);
}

/* The chord's own number stands for everything up to it. One in brackets, or after it, is added. */
static bool read_number(reader *r, int number) {
    bool is_own = !r->has_number && (!r->in_brackets || r->after_sign);
    if (number != 7 && !is_own) {
        return add_degree(r, number);
    }
    bool repeats = r->has_number && r->has_seventh;
    r->has_number = true;
    r->has_seventh |= number >= 7;
    switch (number) {
    case 2: return r->pieces == 0 ? replace(r, MAJOR_THIRD, SECOND) : add_degree(r, number);
    case 4: return r->pieces == 0 ? replace(r, MAJOR_THIRD, FOURTH) : add_degree(r, number);
    case 5:
        r->degrees &= r->pieces == 0 ? ~THIRDS : ~0;
        return r->pieces == 0 || !(r->degrees & FIFTH);
    case 6: return add_degree(r, number);
    case 7:
        /* In o7M7 the major seventh joins the diminished one. */
        return !repeats ||
               (r->diminished && r->major && r->after_sign && replace(r, 0, DIMINISHED_SEVENTH));
    case 9: return replace(r, 0, NINTH);
    case 11: return replace(r, 0, NINTH | ELEVENTH);
    case 13: return replace(r, 0, NINTH | ELEVENTH | SIXTH);
    default: return false;
    }
}

static bool read_triad(reader *r, degree_set third, degree_set fifth) {
    return r->pieces == 0 && replace(r, MAJOR_THIRD | FIFTH, third | fifth);
}

static bool read_major(reader *r, bool implies_seventh) {
    bool repeats = r->major;
    r->major = true;
    r->has_seventh |= implies_seventh;
    return !repeats;
}

static bool read_sign(reader *r, sign which) {
    bool alters = (r->has_number || r->in_brackets) && next_is(r->rest, isdigit);
    if (which == SIGN_MINUS) {
        /* There is no minor chord of a root and a fifth, so C-5 has a flat fifth. */
        which = alters || span_starts_with(r->rest, "5") ? SIGN_FLAT : SIGN_MINOR;
    } else if (which == SIGN_PLUS) {
        which = alters ? SIGN_SHARP : SIGN_AUGMENTED;
    }
    switch (which) {
    case SIGN_MAJOR: return read_major(r, false);
    case SIGN_TRIANGLE: return read_major(r, true);
    case SIGN_MINOR: return read_triad(r, MINOR_THIRD, FIFTH);
    case SIGN_DOMINANT: r->has_seventh = true; return r->pieces == 0;
    case SIGN_DIMINISHED: r->diminished = true; return read_triad(r, MINOR_THIRD, FLAT_FIFTH);
    case SIGN_HALF_DIMINISHED: r->has_seventh = true; return read_triad(r, MINOR_THIRD, FLAT_FIFTH);
    case SIGN_AUGMENTED: return replace(r, FIFTH, SHARP_FIFTH);
    case SIGN_SUSPENDED: return read_suspension(r);
    case SIGN_ALTERED: r->has_seventh = true; return replace(r, FIFTH, ALTERATIONS);
    case SIGN_ADD: return read_addition(r);
    case SIGN_OMIT: return read_omission(r);
    case SIGN_FLAT: return read_alteration(r, false);
    case SIGN_SHARP: return read_alteration(r, true);
    default: return false;
    }
}

/* Consumes what may stand before a piece. In a URL, a space counts only where no + could
 * have stood. */
static void skip_separator(reader *r) {
    span after = r->rest;
    if (take_word(&after, ",") && r->pieces > 0) {
        take_word(&after, " ");
        r->rest = after;
    } else if (take_word(&after, "/") && r->pieces > 0) {
        r->rest = after;
    } else if (take_word(&after, " ")) {
        bool after_word = r->after_sign && isalpha((unsigned char)r->rest.data[-1]) &&
                          isalpha((unsigned char)r->rest.data[-2]);
        r->rest = !r->from_url || after_word || !next_is(after, isdigit) ? after : r->rest;
    }
    if (!r->in_brackets && take_word(&r->rest, "(")) {
        r->in_brackets = true;
        r->after_sign = r->after_sign && r->major;
    }
}

static bool read_piece(reader *r) {
    skip_separator(r);
    int number = take_number(&r->rest);
    if (!(number ? read_number(r, number) : read_sign(r, take_sign(&r->rest)))) {
        return false;
    }
    r->pieces++;
    r->after_sign = number == 0;
    if (r->in_brackets && take_word(&r->rest, ")")) {
        r->in_brackets = false;
    }
    return true;
}

/* Gives each pitch one degree, so that equal chords have equal sets. */
static degree_set settle(const reader *r) {
    degree_set degrees = r->degrees;
    if (r->has_seventh || (degrees & ALTERATIONS) == ALTERATIONS) {
        degrees |= r->major ? MAJOR_SEVENTH : r->diminished ? DIMINISHED_SEVENTH : MINOR_SEVENTH;
        degrees = degrees & SIXTH ? (degrees & ~SIXTH) | THIRTEENTH : degrees;
    }
    degrees &= degrees & (SECOND | FLAT_NINTH | SHARP_NINTH) ? ~NINTH : ~0;
    degrees &= degrees & (FOURTH | SHARP_ELEVENTH) ? ~ELEVENTH : ~0;
    degrees &= degrees & (DIMINISHED_SEVENTH | FLAT_THIRTEENTH) ? ~THIRTEENTH : ~0;
    return degrees;
}

static bool take_bass(span *text, bool from_url, int *bass) {
    span after = *text;
    if ((take_word(&after, "/") || (!from_url && take_word(&after, " /"))) &&
        (*bass = pitch_parse(after)) != NO_PITCH) {
        text->size = 0;
    }
    return text->size == 0;
}

static status refuse_leftover(task *t, span symbol, span rest, bool from_url) {
    bool was_plus = from_url && memchr(rest.data, ' ', min_size(rest.size, 2));
    return fail(t, STATUS_INVALID, "could not read \"%.*s\" in \"%.*s\"%s", (int)rest.size,
                rest.data, (int)symbol.size, symbol.data,
                was_plus ? "; in a URL a + becomes a space, so write %2B or aug" : "");
}

static status read_symbol(task *t, span symbol, bool from_url, chord *out) {
    if (symbol.size > MAX_SYMBOL_BYTES) {
        return fail(t, STATUS_INVALID, "expected a symbol of at most %d bytes, got %zu",
                    MAX_SYMBOL_BYTES, symbol.size);
    }
    reader r = {.rest = symbol, .degrees = ROOT | MAJOR_THIRD | FIFTH, .from_url = from_url};
    while (take_word(&r.rest, " ")) {
    }
    int root = 0;
    if (!take_note(&r.rest, &root)) {
        return fail(t, STATUS_INVALID,
                    "expected a symbol that starts with a root from A to G, got \"%.*s\"",
                    (int)symbol.size, symbol.data);
    }
    int bass = NO_PITCH;
    while (!take_bass(&r.rest, from_url, &bass)) {
        span before = r.rest;
        if (!read_piece(&r)) {
            return refuse_leftover(t, symbol, before, from_url);
        }
    }
    if (r.in_brackets) {
        return fail(t, STATUS_INVALID, "expected a closing bracket in \"%.*s\"", (int)symbol.size,
                    symbol.data);
    }
    *out = (chord){pitch_above(root, 0), settle(&r), bass};
    return STATUS_OK;
}

status chord_parse(task *t, span symbol, chord *out) {
    while (next_is(symbol, isspace)) {
        symbol = span_after(symbol, 1);
    }
    while (symbol.size > 0 && isspace((unsigned char)symbol.data[symbol.size - 1])) {
        symbol.size--;
    }
    return read_symbol(t, symbol, false, out);
}

status chord_parse_from_url(task *t, span symbol, chord *out) {
    return read_symbol(t, symbol, true, out);
}

/* Words such as minor name a triad in a symbol, but an interval here. */
static bool read_amendment(reader *r) {
    sign which = take_sign(&r->rest);
    span argument = r->rest;
    take_word(&argument, " ");
    int number = take_number(&argument);
    switch (which) {
    case SIGN_MAJOR:
    case SIGN_NONE:
        r->rest = argument;
        r->major |= which == SIGN_MAJOR && number == 7;
        return number > 0 && read_number(r, number);
    case SIGN_MINOR: return number != 5 && read_alteration(r, false);
    case SIGN_DIMINISHED: return number == 5 && read_alteration(r, false);
    case SIGN_AUGMENTED: return read_alteration(r, true);
    default: return read_sign(r, which);
    }
}

bool chord_amend(chord *c, span words) {
    reader r = {.rest = words,
                .degrees = c->degrees,
                .major = c->degrees & MAJOR_SEVENTH,
                .diminished = c->degrees & DIMINISHED_SEVENTH,
                .has_seventh = c->degrees & SEVENTHS,
                .has_number = true,
                .pieces = 1};
    if (!read_amendment(&r) || r.rest.size > 0) {
        return false;
    }
    c->degrees = settle(&r);
    return true;
}
