/* The weights were fitted to the guitar shapes of the chords-db dictionary, and then rounded. */
#include "core/voicing/ease.h"

#include <stdlib.h>

reach measure_reach(const fretboard *board, const shape *s, const grip *g) {
    reach r = {.span = fretboard_reach(board, grip_span(g)),
               .opens = g->open - (board->has_short_string && s->frets[0] == OPEN)};
    fret_number previous = OPEN;
    int opens_since = 0;
    for (int string = g->first_string; string <= g->last_string; string++) {
        fret_number fret = s->frets[string];
        if (fret == MUTED) {
            r.buried_mutes += string > g->first_string + 1;
        } else if (fret == OPEN) {
            opens_since++;
        } else {
            r.zigzag +=
                previous == OPEN ? 0 : excess(fretboard_reach(board, abs(fret - previous)), 1);
            r.inner_opens += previous == OPEN ? 0 : opens_since;
            opens_since = 0;
            previous = fret;
        }
    }
    return r;
}

static int fingers_down(const grip *g) {
    return at_most(g->barre ? g->fretted - excess(g->under_index, 1) : g->fretted, FINGERS);
}

int shape_difficulty(const fretboard *board, const shape *s, const grip *g) {
    reach r = measure_reach(board, s, g);
    int span = r.span;
    int holding = g->barre ? 38 + (g->second_barre ? 14 : 0) : 5 * g->fretted;
    int stretching = 4 * span + 12 * excess(span, 2) + 2 * r.zigzag;
    int muting = 17 * g->inner_mutes + 7 * r.buried_mutes;
    int arching = 3 * r.inner_opens * excess(g->fretted, 3) +
                  4 * r.opens * at_most(excess(fretboard_reach(board, g->highest_fret), 3), 2);
    int climbing = 2 * g->lowest_fret / 3 + 2 * excess(g->highest_fret, 12);
    int points =
        holding + stretching + muting + arching + climbing + 30 * excess(g->fingers, FINGERS);
    return at_most(points, 100);
}

static int hand_cost(const fretboard *board, const shape *s, const grip *g, int open_frets) {
    reach r = measure_reach(board, s, g);
    int span = r.span;
    int cost = 18 * g->lowest_fret + 90 * excess(g->highest_fret, 12) + 45 * span +
               140 * excess(span, 2) + 35 * r.zigzag + 10 * fingers_down(g) + (g->barre ? 40 : 0) +
               (g->second_barre ? 220 : 0) + 340 * g->inner_mutes + 150 * r.buried_mutes;
    if (r.opens > 0) {
        /* Open strings belong to the first few frets, and are hard to arch over. */
        int height = excess(g->highest_fret, open_frets);
        cost += 130 * at_most(height, 2) + 25 * r.opens * at_most(excess(height, 1), 4);
        cost += height > 0 ? 70 * r.inner_opens * excess(span, 1) : 0;
        cost += r.inner_opens > 0 ? 130 * excess(g->fretted, 3) + (g->barre ? 100 : 0) : 0;
    }
    return cost;
}

/* Neighbouring strings should rise, and not by a leap. */
static int spacing_cost(const sound *heard) {
    int cost = 0;
    for (int i = 1; i < heard->count; i++) {
        int step = heard->notes[i] - heard->notes[i - 1];
        cost += step <= 0 ? 90 : step > 9 ? 100 : 0;
    }
    return cost;
}

static bool is_bare_fifth(pitch_set pitches) {
    return pitch_count(pitches) == 2 && (pitches & pitches_above(pitches, 7));
}

int shape_cost(const fretboard *board, const shape *s, const grip *g, const sound *heard) {
    if (!fretboard_has_bass(board)) {
        /* The frets are close, and every string is strummed, but a short one is easily missed. */
        bool skips_short = board->has_short_string && s->frets[0] == MUTED;
        return hand_cost(board, s, g, 5) + 400 * (board->strings - heard->count) -
               (skips_short ? 300 : 0);
    }
    int cost = hand_cost(board, s, g, 3) + spacing_cost(heard);
    if (is_bare_fifth(heard->pitches)) {
        /* A power chord is three low strings. Any other chord is strummed to the last string. */
        return cost + 100 * abs(heard->count - 3) + 90 * g->first_string;
    }
    return cost + 80 * excess(at_most(board->strings, 5), heard->count) +
           130 * excess(at_most(board->strings, 4), heard->count) +
           190 * (board->strings - 1 - g->last_string);
}

/* A thirteenth chord with a major third may have the natural eleventh, but is better without. */
int clash_cost(const chord *c, pitch_set pitches) {
    const degree_set clashing = MAJOR_THIRD | ELEVENTH | THIRTEENTH;
    return (c->degrees & ~chord_omitted(c, pitches) & clashing) == clashing ? 250 : 0;
}

int omission_cost(const chord *c, pitch_set pitches, bool bass_matters) {
    degree_set omitted = chord_omitted(c, pitches);
    int cost = clash_cost(c, pitches) + 70 * __builtin_popcount(omitted & ~(ROOT | FIFTH));
    if (omitted & FIFTH) {
        cost += pitch_count(pitches) == 2 ? 1000 : 100;
    }
    if (omitted & ROOT) {
        cost += bass_matters ? 150 : 50;
    }
    return cost;
}

int layout_cost(const chord *c, note_layout notes, bool bass_matters) {
    const pitch_set triad = pitch_bit(0) | pitch_bit(3) | pitch_bit(4) | pitch_bit(7);
    int cost = 170 * pitch_count(pitches_above(notes.doubled, c->root) & ~triad);
    if (bass_matters && c->bass == NO_PITCH && notes.bass != c->root) {
        cost += pitch_above(notes.bass, c->root) == 7 ? 350 : 530;
    }
    return cost;
}

float likeness_penalty(awkwardness asked, awkwardness found) {
    /* An open chord is never too hard, and nothing past a barre chord is ever free. */
    int free_difficulty = 25 + excess(at_most(asked.difficulty, 50), 25);
    int odder = at_most(excess(found.oddness, asked.oddness + 2), 8);
    return 0.005F * (float)(excess(found.difficulty, free_difficulty) + odder);
}

float ease_of_cost(int cost) {
    return 1000 / (1000 + (float)cost);
}
