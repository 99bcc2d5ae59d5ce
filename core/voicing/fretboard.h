/* An instrument, and how much of its neck a set covers. */
#pragma once

#include "core/json/json.h"
#include "core/json/writer.h"

enum { MIN_STRINGS = 3, MAX_STRINGS = 8, MAX_FRET = 24, MAX_SPAN = 6, MAX_CAPO = 12 };
enum { LOWEST_OPEN_NOTE = 12, HIGHEST_OPEN_NOTE = 84, MIDI_NOTES = 128 };

/* Stored as it is. Frets count from the capo, as a player reads them. */
typedef struct {
    uint8_t strings, capo, max_fret, max_span;
    uint8_t tuning[MAX_STRINGS]; /* MIDI notes, without the capo */
} fretboard;

/* Reads `instrument` or `tuning`, and `max_fret`, `max_span` and `capo`. */
status fretboard_from_json(task *t, const json *settings, fretboard *out);
/* Writes the members that fretboard_from_json() reads back. */
void fretboard_write(json_writer *w, const fretboard *board);
bool fretboard_is_valid(const fretboard *board);
/* Whether some string is lower than the one before it, as on a ukulele. */
bool fretboard_is_reentrant(const fretboard *board);

static inline int fretboard_note(const fretboard *board, int string, int fret) {
    return board->tuning[string] + board->capo + fret;
}
