/* From notes to the chords that they can be heard as. */
#pragma once

#include "core/voicing/chord.h"
#include "core/voicing/shape.h"

enum { MAX_QUALITIES = 128, MAX_READINGS = 64 };

typedef struct {
    degree_set degrees;
    chord_rule rule;
    int oddness;
    const char *text;
} quality;

/* The qualities that names are drawn from, prepared for one instrument. */
typedef struct {
    bool bass_matters;
    quality qualities[MAX_QUALITIES];
    uint64_t accepting[PITCH_SETS][MAX_QUALITIES / 64]; /* by the intervals above a root */
    uint8_t oddness[PITCH_SETS]; /* of the plainest chord with these pitch classes; else 255 */
} chord_book;

status chord_book_fill(task *t, const fretboard *board, chord_book *book);

/* `heard` is a slash chord where the bass is not one of its notes. */
typedef struct {
    chord heard;
    const char *quality;
    int oddness;
} reading;

/* Every reading, the plainest first. Returns how many. */
size_t name_sound(const chord_book *book, const sound *s, reading out[MAX_READINGS]);
