/* What a chord's degrees are called, and which of them a voicing may leave out. */
#include "core/voicing/chord.h"

typedef struct {
    const char *label;
    int interval, letter_steps;
} degree_facts;

static const degree_facts *facts_of(degree_set one) {
    static const degree_facts facts[DEGREE_COUNT] = {
        {"1", 0, 0},   {"2", 2, 1},   {"b3", 3, 2},  {"3", 4, 2},  {"4", 5, 3},
        {"b5", 6, 4},  {"5", 7, 4},   {"#5", 8, 4},  {"6", 9, 5},  {"bb7", 9, 6},
        {"b7", 10, 6}, {"7", 11, 6},  {"b9", 1, 1},  {"9", 2, 1},  {"#9", 3, 1},
        {"11", 5, 3},  {"#11", 6, 3}, {"b13", 8, 5}, {"13", 9, 5},
    };
    return &facts[__builtin_ctz(one)];
}

const char *degree_label(degree_set one) {
    return facts_of(one)->label;
}

int degree_interval(degree_set one) {
    return facts_of(one)->interval;
}

pitch_set degree_intervals(degree_set degrees) {
    pitch_set intervals = 0;
    for (; degrees; degrees &= degrees - 1) {
        intervals |= pitch_bit(degree_interval(degrees));
    }
    return intervals;
}

degree_set chord_degree_of(const chord *c, int pitch) {
    static const degree_set outside[OCTAVE] = {
        ROOT,           FLAT_NINTH, NINTH,           MINOR_THIRD, MAJOR_THIRD,   ELEVENTH,
        SHARP_ELEVENTH, FIFTH,      FLAT_THIRTEENTH, SIXTH,       MINOR_SEVENTH, MAJOR_SEVENTH};
    int interval = pitch_above(pitch, c->root);
    for (degree_set rest = c->degrees; rest; rest &= rest - 1) {
        if (degree_interval(rest) == interval) {
            return lowest_degree(rest);
        }
    }
    return outside[interval];
}

const char *chord_note_name(const chord *c, int pitch) {
    /* As in key signatures: Db and Ab, but C#m and G#m. */
    bool sharp = c->root == 6 || ((c->degrees & MINOR_THIRD) && (c->root == 1 || c->root == 8));
    const char *root = sharp ? pitch_sharp_name(c->root) : pitch_flat_name(c->root);
    return pitch_name_from(pitch, root, facts_of(chord_degree_of(c, pitch))->letter_steps);
}

int chord_inversion(const chord *c, int bass) {
    static const degree_set basses[] = {ROOT, THIRDS | SUSPENSIONS, FIFTHS, SIXTH | SEVENTHS};
    degree_set lowest = chord_degree_of(c, bass) & c->degrees;
    for (size_t inversion = 0; inversion < COUNT_OF(basses); inversion++) {
        if (lowest & basses[inversion]) {
            return (int)inversion;
        }
    }
    return NO_INVERSION;
}

static bool has_all(degree_set degrees, degree_set wanted) {
    return (degrees & wanted) == wanted;
}

degree_set chord_omitted(const chord *c, pitch_set pitches) {
    degree_set omitted = 0;
    for (degree_set rest = c->degrees; rest; rest &= rest - 1) {
        if (!(pitches & pitch_bit(c->root + degree_interval(rest)))) {
            omitted |= lowest_degree(rest);
        }
    }
    return has_all(c->degrees, ALTERATIONS) ? omitted & ~ALTERATIONS : omitted;
}

static degree_set optional_degrees(degree_set degrees) {
    degree_set optional = 0;
    if ((degrees & THIRDS) || ((degrees & SUSPENSIONS) && (degrees & SEVENTHS))) {
        optional |= FIFTH;
    }
    if (__builtin_popcount(degrees) >= 5) {
        optional |= ROOT;
    }
    /* Every degree listed after the ninths lies above them. */
    if ((degrees & SEVENTHS) && degrees >= ELEVENTH) {
        optional |= NINTH | (degrees & THIRTEENTH ? ELEVENTH : 0);
    }
    return has_all(degrees, ALTERATIONS) ? optional | ALTERATIONS : optional;
}

chord_rule chord_rule_of(const chord *c, int strings) {
    degree_set required = c->degrees & ~optional_degrees(c->degrees);
    /* With more defining tones than strings, the colours say more than the third. */
    if (__builtin_popcount(required) > strings && (required & ROOT) == 0) {
        required &= ~MAJOR_THIRD;
    }
    chord_rule rule = {
        .allowed = degree_intervals(c->degrees),
        .required = degree_intervals(required),
        .one_of = has_all(c->degrees, ALTERATIONS) ? degree_intervals(ALTERATIONS) : 0,
        .least_without_root = 4,
    };
    return c->bass == NO_PITCH ? rule : chord_rule_over(rule, pitch_above(c->bass, c->root));
}

chord_rule chord_rule_without_root(const chord *c, int strings) {
    chord_rule rule = chord_rule_of(c, strings);
    rule.allowed &= ~pitch_bit(0);
    if (__builtin_popcount(c->degrees) == 4 && c->bass != c->root) {
        rule.required = rule.allowed;
        rule.least_without_root = 3;
    }
    return rule;
}

chord_rule chord_rule_over(chord_rule rule, int interval) {
    if (!(rule.allowed & pitch_bit(interval))) {
        /* Over a foreign bass, a chord is heard only with its root, and a triad only whole. */
        rule.required |= pitch_count(rule.allowed) <= 3 ? rule.allowed : pitch_bit(0);
        rule.allowed |= pitch_bit(interval);
    }
    rule.required |= pitch_bit(interval);
    return rule;
}

/* Spells a quality piece by piece, crossing off the degrees that each piece stands for. */
typedef struct {
    char *text;
    size_t size;
    degree_set left;
} speller;

static void say(speller *s, const char *piece, degree_set covers) {
    size_t size = min_size(strlen(piece), SYMBOL_BYTES - 1 - s->size);
    memcpy(s->text + s->size, piece, size);
    s->size += size;
    s->text[s->size] = '\0';
    s->left &= ~covers;
}

static bool say_if(speller *s, const char *piece, degree_set covers) {
    bool applies = has_all(s->left, covers);
    if (applies) {
        say(s, piece, covers);
    }
    return applies;
}

static void say_triad(speller *s) {
    degree_set plain = s->left & ~(ROOT | MINOR_SEVENTH | NINTH);
    if (plain == (MAJOR_THIRD | SHARP_FIFTH)) {
        say(s, "aug", plain);
    } else if (s->left & DIMINISHED_SEVENTH) {
        say(s, "dim", MINOR_THIRD | FLAT_FIFTH);
    } else if ((s->left & SEVENTHS) || !say_if(s, "dim", MINOR_THIRD | FLAT_FIFTH)) {
        say_if(s, "m", MINOR_THIRD);
    }
}

static void say_number(speller *s) {
    if (!(s->left & SEVENTHS)) {
        if (say_if(s, "6", SIXTH)) {
            say_if(s, "9", NINTH);
        }
        return;
    }
    bool has_both = has_all(s->left, DIMINISHED_SEVENTH | MAJOR_SEVENTH);
    if (!has_both) {
        say_if(s, "maj", MAJOR_SEVENTH);
    }
    bool has_ninth = s->left & (NINTHS | SECOND);
    bool has_eleventh = s->left & (ELEVENTH | SHARP_ELEVENTH | FOURTH);
    if (has_ninth && has_eleventh && (s->left & THIRTEENTH)) {
        say(s, "13", SEVENTHS | NINTH | ELEVENTH | THIRTEENTH);
    } else if (has_ninth && (s->left & ELEVENTH)) {
        say(s, "11", SEVENTHS | NINTH | ELEVENTH);
    } else {
        say(s, s->left & NINTH ? "9" : "7", SEVENTHS | NINTH);
    }
    say(s, has_both ? "(maj7)" : "", 0);
}

static void say_colours(speller *s, bool has_seventh) {
    static const degree_set order[] = {FLAT_FIFTH,  FLAT_NINTH,     SHARP_NINTH,
                                       SHARP_FIFTH, SHARP_ELEVENTH, FLAT_THIRTEENTH,
                                       NINTH,       ELEVENTH,       THIRTEENTH};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (!(s->left & order[i])) {
            continue;
        }
        bool is_natural = order[i] & (NINTH | ELEVENTH | THIRTEENTH);
        bool is_added = is_natural || (!has_seventh && !(order[i] & FIFTHS));
        /* Straight after the root, an accidental would be read as the root's. */
        bool bracketed = s->size == 0 && !is_added;
        say(s, is_added ? "add" : bracketed ? "(" : "", 0);
        say(s, degree_label(order[i]), order[i]);
        say(s, bracketed ? ")" : "", 0);
    }
}

const char *quality_format(degree_set degrees, char text[SYMBOL_BYTES]) {
    speller s = {text, 0, degrees};
    say(&s, degrees == (ROOT | FIFTH) ? "5" : "", 0);
    if (s.size > 0) {
        return text;
    }
    say_triad(&s);
    say_number(&s);
    say_if(&s, "sus2", SECOND);
    say_if(&s, "sus4", FOURTH);
    say_if(&s, "alt", ALTERATIONS);
    say_colours(&s, degrees & SEVENTHS);
    say(&s, degrees & (THIRDS | SUSPENSIONS) ? "" : "(no3)", 0);
    say(&s, degrees & FIFTHS ? "" : "(no5)", 0);
    return text;
}

const char *quality_name(degree_set degrees, char text[SYMBOL_BYTES]) {
    return *quality_format(degrees, text) ? text : "maj";
}

const char *chord_format(const chord *c, char text[SYMBOL_BYTES]) {
    char quality[SYMBOL_BYTES];
    speller s = {text, 0, 0};
    say(&s, chord_note_name(c, c->root), 0);
    say(&s, quality_format(c->degrees, quality), 0);
    if (c->bass != NO_PITCH) {
        say(&s, "/", 0);
        say(&s, chord_note_name(c, c->bass), 0);
    }
    return text;
}
