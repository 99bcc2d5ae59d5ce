/* Diagrams, and what a shape asks of the hand and gives to the ear. */
#include "core/voicing/shape.h"

#include <ctype.h>

enum { NOT_A_FRET = -2 };

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c);
}

static bool contains_any(span text, const char *set) {
    for (size_t i = 0; i < text.size; i++) {
        if (is_one_of(text.data[i], set)) {
            return true;
        }
    }
    return false;
}

static void skip_any(span *text, const char *set) {
    while (text->size > 0 && is_one_of(text->data[0], set)) {
        *text = (span){text->data + 1, text->size - 1};
    }
}

static int take_digits(span *text, size_t most) {
    int value = 0;
    size_t used = 0;
    while (used < min_size(most, text->size) && isdigit((unsigned char)text->data[used])) {
        value = value * 10 + (text->data[used++] - '0');
    }
    *text = (span){text->data + used, text->size - used};
    return used > 0 ? value : NOT_A_FRET;
}

static int take_fret(span *text, bool separated) {
    if (take_word(text, "x") || take_word(text, "-1")) {
        return MUTED;
    }
    if (take_word(text, "o")) {
        return OPEN;
    }
    if (take_word(text, "(")) {
        int fret = take_digits(text, 3);
        return take_word(text, ")") ? fret : NOT_A_FRET;
    }
    return take_digits(text, separated ? 3 : 1);
}

status shape_parse(task *t, const fretboard *board, span diagram, shape *out) {
    skip_any(&diagram, " ");
    while (diagram.size > 0 && diagram.data[diagram.size - 1] == ' ') {
        diagram.size--;
    }
    int shown = (int)min_size(diagram.size, 60);
    bool separated = contains_any(diagram, "-, ");
    /* Between commas, -1 is a muted string, as in a voicing's `frets`. */
    const char *separators = contains_any(diagram, ",") ? ", " : "- ";
    int count = 0;
    bool sounds = false;
    *out = (shape){0};
    for (span rest = diagram; rest.size > 0; skip_any(&rest, separators), count++) {
        int fret = take_fret(&rest, separated);
        if (fret == NOT_A_FRET || fret > MAX_FRET) {
            return fail(t, STATUS_INVALID,
                        "expected x or a fret from 0 to %d for string %d of \"%.*s\"", MAX_FRET,
                        count + 1, shown, diagram.data);
        }
        if (count < board->strings) {
            out->frets[count] = (fret_number)fret;
        }
        sounds |= fret != MUTED;
    }
    if (count != board->strings) {
        bool hint = count > board->strings && !separated;
        return fail(t, STATUS_INVALID, "expected %d strings, got %d in \"%.*s\"%s", board->strings,
                    count, shown, diagram.data,
                    hint ? "; frets above 9 need separators, as in x-10-12-12-12-10" : "");
    }
    if (board->has_short_string && out->frets[0] > OPEN && out->frets[0] < SHORT_STRING_NUT) {
        return fail(t, STATUS_INVALID,
                    "the short string has no frets below %d, so expected x or 0 first in \"%.*s\"",
                    SHORT_STRING_NUT, shown, diagram.data);
    }
    return sounds ? STATUS_OK
                  : fail(t, STATUS_INVALID, "expected a string that sounds, got \"%.*s\"", shown,
                         diagram.data);
}

const char *shape_format(const fretboard *board, const shape *s, char text[DIAGRAM_BYTES]) {
    char *end = text;
    for (int string = 0; string < board->strings; string++) {
        fret_number fret = s->frets[string];
        if (string > 0) {
            *end++ = '-';
        }
        if (fret >= 10) {
            *end++ = (char)('0' + fret / 10);
        }
        *end++ = (char)(fret == MUTED ? 'x' : '0' + fret % 10);
    }
    *end = '\0';
    return text;
}

/* The index finger lies across the lowest fret as far as the nearest open string. Above that fret,
 * one finger covers a run of neighbouring strings. */
static void count_fingers(const fretboard *board, const shape *s, grip *g) {
    int saved_by_runs = 0;
    for (int string = 0; string < board->strings; string++) {
        fret_number fret = s->frets[string];
        if (fret == OPEN) {
            g->under_index = 0;
        } else if (fret == g->lowest_fret) {
            g->under_index++;
        } else if (fret != MUTED && string > 0 && fret == s->frets[string - 1]) {
            saved_by_runs++;
        }
    }
    int with_one_barre = g->fretted - (g->under_index > 1 ? g->under_index - 1 : 0);
    g->fingers = with_one_barre - saved_by_runs;
    /* Three notes take a finger each, even where one could cover two of them, as in D. */
    g->barre = g->fretted > FINGERS || (g->fretted == FINGERS && g->under_index >= 3);
    g->second_barre = with_one_barre > FINGERS;
}

grip shape_grip(const fretboard *board, const shape *s) {
    grip g = {0};
    for (int string = 0; string < board->strings; string++) {
        fret_number fret = s->frets[string];
        if (fret == MUTED) {
            continue;
        }
        if (g.open + g.fretted == 0) {
            g.first_string = string;
        }
        g.last_string = string;
        if (fret == OPEN) {
            g.open++;
            continue;
        }
        if (g.fretted++ == 0 || fret < g.lowest_fret) {
            g.lowest_fret = (uint8_t)fret;
        }
        if (fret > g.highest_fret) {
            g.highest_fret = (uint8_t)fret;
        }
    }
    g.inner_mutes = g.last_string - g.first_string + 1 - g.open - g.fretted;
    count_fingers(board, s, &g);
    return g;
}

sound shape_sound(const fretboard *board, const shape *s) {
    sound heard = {.bass = MIDI_NOTES - 1};
    for (int string = 0; string < board->strings; string++) {
        if (s->frets[string] == MUTED) {
            continue;
        }
        int note = fretboard_note(board, string, s->frets[string]);
        heard.notes[heard.count++] = note;
        heard.bass = note < heard.bass ? note : heard.bass;
        heard.top = note > heard.top ? note : heard.top;
        heard.doubled |= heard.pitches & pitch_bit(note);
        heard.pitches |= pitch_bit(note);
    }
    return heard;
}
