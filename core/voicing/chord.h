/* A chord is a root, a set of degrees and perhaps a bass. Nothing of its spelling is kept, so every
 * spelling of one chord behaves alike. */
#pragma once

#include "core/base/task.h"
#include "core/voicing/pitch.h"

typedef enum {
    ROOT = 1 << 0,
    SECOND = 1 << 1,
    MINOR_THIRD = 1 << 2,
    MAJOR_THIRD = 1 << 3,
    FOURTH = 1 << 4,
    FLAT_FIFTH = 1 << 5,
    FIFTH = 1 << 6,
    SHARP_FIFTH = 1 << 7,
    SIXTH = 1 << 8,
    DIMINISHED_SEVENTH = 1 << 9,
    MINOR_SEVENTH = 1 << 10,
    MAJOR_SEVENTH = 1 << 11,
    FLAT_NINTH = 1 << 12,
    NINTH = 1 << 13,
    SHARP_NINTH = 1 << 14,
    ELEVENTH = 1 << 15,
    SHARP_ELEVENTH = 1 << 16,
    FLAT_THIRTEENTH = 1 << 17,
    THIRTEENTH = 1 << 18,

    THIRDS = MINOR_THIRD | MAJOR_THIRD,
    SUSPENSIONS = SECOND | FOURTH,
    FIFTHS = FLAT_FIFTH | FIFTH | SHARP_FIFTH,
    SEVENTHS = DIMINISHED_SEVENTH | MINOR_SEVENTH | MAJOR_SEVENTH,
    NINTHS = FLAT_NINTH | NINTH | SHARP_NINTH,
    /* A chord that lists all four is `alt`, and needs only one of them. */
    ALTERATIONS = FLAT_FIFTH | SHARP_FIFTH | FLAT_NINTH | SHARP_NINTH
} degree;

typedef uint32_t degree_set;

enum { DEGREE_COUNT = 19, NO_INVERSION = -1, SYMBOL_BYTES = 96 };

typedef struct {
    int root;
    degree_set degrees;
    int bass; /* NO_PITCH unless it is a slash chord */
} chord;

status chord_parse(task *t, span symbol, chord *out);
/* The same, but it refuses a space that may have been a + before the URL was decoded. */
status chord_parse_from_url(task *t, span symbol, chord *out);
/* Changes a chord as words such as "flat five", "added ninth" or "#11" say, if it can read them. */
bool chord_amend(chord *c, span words);
/* The one spelling that replies use. Both return `text`. A quality is what follows the root. */
const char *chord_format(const chord *c, char text[SYMBOL_BYTES]);
const char *quality_format(degree_set degrees, char text[SYMBOL_BYTES]);
/* The same, but "maj" in place of nothing. */
const char *quality_name(degree_set degrees, char text[SYMBOL_BYTES]);

/* "b3", "#11" and so on, for one degree. */
const char *degree_label(degree_set one);
/* Semitones above the root, within the octave. */
int degree_interval(degree_set one);
pitch_set degree_intervals(degree_set degrees);

static inline degree_set lowest_degree(degree_set degrees) {
    return degrees & (~degrees + 1);
}

/* The part a pitch class plays in a chord, or would if it were added. */
degree_set chord_degree_of(const chord *c, int pitch);
/* Spelled for the chord: G# in E, Ab in Fm. */
const char *chord_note_name(const chord *c, int pitch);
/* 0 with the root in the bass, 1 the third, 2 the fifth, 3 the seventh or sixth. */
int chord_inversion(const chord *c, int bass);
degree_set chord_omitted(const chord *c, pitch_set pitches);

/* Which notes make a chord, as intervals above its root. Search and naming share this one test. */
typedef struct {
    pitch_set allowed, required;
    pitch_set one_of;           /* empty, or at least one must sound */
    uint8_t least_without_root; /* pitch classes */
} chord_rule;

chord_rule chord_rule_of(const chord *c, int strings);
/* For a voicing that is meant to have no root. A chord of four tones may then lose it too, but
 * nothing else. No voicing of a triad passes. */
chord_rule chord_rule_without_root(const chord *c, int strings);
/* The rule with a bass from outside the chord, `interval` above the root. */
chord_rule chord_rule_over(chord_rule rule, int interval);

static inline bool chord_rule_accepts(const chord_rule *rule, pitch_set intervals) {
    return !(intervals & ~rule->allowed) && !(rule->required & ~intervals) &&
           (!rule->one_of || (intervals & rule->one_of)) &&
           ((intervals & pitch_bit(0)) || pitch_count(intervals) >= rule->least_without_root);
}
