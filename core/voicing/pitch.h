/* Pitch classes, from C = 0 to B = 11, and their names. */
#pragma once

#include "core/base/common.h"

enum { OCTAVE = 12, PITCH_SETS = 1 << OCTAVE, NO_PITCH = -1 };

/* Bit n stands for pitch class n, or for the interval of n semitones above a root. */
typedef uint16_t pitch_set;

static inline pitch_set pitch_bit(int pitch) {
    return (pitch_set)(1U << (unsigned)(pitch % OCTAVE));
}

static inline int pitch_count(pitch_set set) {
    return __builtin_popcount(set);
}

static inline int pitch_above(int pitch, int root) {
    return (pitch - root + OCTAVE) % OCTAVE;
}

static inline pitch_set pitches_above(pitch_set set, int root) {
    return (pitch_set)((set >> root | set << (OCTAVE - root)) & (PITCH_SETS - 1));
}

const char *pitch_sharp_name(int pitch);
const char *pitch_flat_name(int pitch);
/* The commoner of the two. */
const char *pitch_name(int pitch);
/* The name on the letter `steps` above that of the note `from`, if it needs no odd accidental. */
const char *pitch_name_from(int pitch, const char *from, int steps);

/* Consumes `word` if the text starts with it, in either case. */
bool take_word(span *text, const char *word);
/* Consumes a letter and its accidentals, and gives semitones above C: Cb is -1 and B# is 12. */
bool take_note(span *text, int *semitones);
/* The pitch class of a text that is one note and no more, or NO_PITCH. */
int pitch_parse(span text);
