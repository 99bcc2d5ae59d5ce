/* A shape gives each string a fret. It is held with a grip, and makes a sound. */
#pragma once

#include "core/voicing/fretboard.h"
#include "core/voicing/pitch.h"

enum { MUTED = -1, OPEN = 0, FINGERS = 4, DIAGRAM_BYTES = 3 * MAX_STRINGS };

typedef int8_t fret_number;

/* Frets past the last string are zero, so that equal shapes have equal bytes. */
typedef struct {
    fret_number frets[MAX_STRINGS];
} shape;

static inline bool shape_equals(const shape *a, const shape *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* x32010, x-3-2-0-1-0, or with spaces or commas. At least one string must sound. */
status shape_parse(task *t, const fretboard *board, span diagram, shape *out);
/* Dashed. Returns `text`. */
const char *shape_format(const fretboard *board, const shape *s, char text[DIAGRAM_BYTES]);

typedef struct {
    int lowest_fret, highest_fret; /* of the fretted notes; zero if there are none */
    int fretted, open, inner_mutes;
    int first_string, last_string; /* that sound */
    int under_index;               /* notes at the lowest fret that one finger can share */
    int fingers;                   /* the fewest that can hold it */
    bool barre, second_barre;
} grip;

grip shape_grip(const fretboard *board, const shape *s);

static inline int grip_span(const grip *g) {
    return g->highest_fret - g->lowest_fret;
}

typedef struct {
    int count;
    int notes[MAX_STRINGS]; /* MIDI, in the order of the strings */
    int bass, top;          /* the lowest and highest of them */
    pitch_set pitches, doubled;
} sound;

sound shape_sound(const fretboard *board, const shape *s);
