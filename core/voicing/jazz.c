/* The weights were set by hand. */
#include "core/voicing/jazz.h"

/* A wide gap is welcome above the bass, and nowhere else. */
static int spacing_cost(const shape *s, const grip *g, const sound *heard) {
    int cost = 0;
    for (int i = 1; i < heard->count; i++) {
        int step = heard->notes[i] - heard->notes[i - 1];
        cost += step <= 0 ? 200 : step == 1 ? 100 : step > (i == 1 ? OCTAVE : 9) ? 130 : 0;
    }
    /* On the two lowest strings, a third or a fourth is mud, and a fifth is little better. */
    bool is_muddy = g->first_string == 0 && s->frets[1] != MUTED;
    return cost + (is_muddy ? 90 : 0);
}

int jazz_shape_cost(const fretboard *board, const shape *s, const grip *g, const sound *heard) {
    static const int by_note_count[MAX_STRINGS + 1] = {0, 900, 900, 100, 0, 60, 130, 260, 390};
    reach r = measure_reach(board, s, g);
    int cost = 6 * g->lowest_fret + 15 * excess(g->highest_fret, 12) + 20 * r.span +
               80 * excess(r.span, 2) + 8 * r.zigzag + (g->second_barre ? 60 : 0) +
               260 * r.buried_mutes + (g->open > 0 ? 700 + 50 * g->open : 0) +
               by_note_count[heard->count];
    if (!fretboard_has_bass(board)) {
        return cost + 260 * g->inner_mutes;
    }
    return cost + spacing_cost(s, g, heard) + 90 * excess(g->first_string, 1);
}

int jazz_omission_cost(const chord *c, pitch_set pitches, bool bass_matters) {
    bool lacks_root = chord_omitted(c, pitches) & ROOT;
    return 2 * clash_cost(c, pitches) + (lacks_root && bass_matters ? 60 : 0);
}

pitch_set jazz_tensions(const chord *c) {
    degree_set tensions = c->degrees & ~(FLAT_NINTH - 1);
    /* The flat fifth of a diminished chord is no tension. */
    tensions |= c->degrees & MAJOR_THIRD ? c->degrees & (FLAT_FIFTH | SHARP_FIFTH) : 0;
    return pitches_above(degree_intervals(tensions), (OCTAVE - c->root) % OCTAVE);
}

int jazz_layout_cost(const chord *c, pitch_set tensions, note_layout notes, bool bass_matters) {
    int cost = 110 * pitch_count(notes.doubled);
    cost += tensions && !(tensions & pitch_bit(notes.top)) ? 70 : 0;
    if (bass_matters && c->bass == NO_PITCH && notes.bass != c->root) {
        cost += pitch_above(notes.bass, c->root) == 7 ? 240 : 300;
    }
    return cost;
}
