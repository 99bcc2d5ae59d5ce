/* An instrument, and how much of its neck a set covers. */
#pragma once

#include "core/json/json.h"
#include "core/json/writer.h"

enum { MIN_STRINGS = 3, MAX_STRINGS = 8, MAX_FRET = 24, MAX_SPAN = 6, MAX_CAPO = 12 };
/* A five-string banjo's short string starts at this fret. */
enum { SHORT_STRING_NUT = 5 };
enum { LOWEST_OPEN_NOTE = 12, HIGHEST_OPEN_NOTE = 84, MIDI_NOTES = 128 };

/* Stored as it is. Frets count from the capo, as a player reads them. */
typedef struct {
    uint8_t strings, capo, max_fret, max_span;
    uint8_t tuning[MAX_STRINGS]; /* MIDI notes, without the capo */
    uint8_t has_short_string;    /* the first of the tuning; a set plays it open, or not at all */
    uint8_t extra_reach;         /* frets beyond one that each finger covers */
} fretboard;

/* Reads `instrument` or `tuning`, and the settings that go with either. */
status fretboard_from_json(task *t, const json *settings, fretboard *out);
/* Writes the members that fretboard_from_json() reads back. */
void fretboard_write(json_writer *w, const fretboard *board);
bool fretboard_is_valid(const fretboard *board);
/* Whether the lowest note is heard as a chord's bass. It is not where some string is lower than
 * the one before it, as on a ukulele, nor on an instrument as small as a mandolin. */
bool fretboard_has_bass(const fretboard *board);

static inline bool fretboard_is_short(const fretboard *board, int string) {
    return board->has_short_string && string == 0;
}

/* A distance in frets, as the number of fingers that it takes. */
static inline int fretboard_reach(const fretboard *board, int frets) {
    return board->extra_reach ? (frets + 1) / 2 : frets;
}

static inline int fretboard_note(const fretboard *board, int string, int fret) {
    int nut = fret > 0 && fretboard_is_short(board, string) ? SHORT_STRING_NUT : 0;
    return board->tuning[string] + board->capo + fret - nut;
}
