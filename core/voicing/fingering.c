/* Tries every possible fingering, and keeps the cheapest. Most weights were fitted to the guitar
 * fingerings of the chords-db dictionary. Those named for a habit were set by hand. */
#include "core/voicing/fingering.h"

#include <limits.h>
#include <stdlib.h>

#include "core/voicing/ease.h"

/* What one finger holds. It is lifted if `notes` is zero. */
typedef struct {
    int notes, fret;
    int first, last; /* strings */
} hold;

typedef struct {
    const fretboard *board;
    const shape *shape;
    grip grip;
    int order[MAX_STRINGS];       /* the fretted strings, by fret and then by string */
    int frets_above[MAX_STRINGS]; /* how many other frets follow each of those */
    hold holds[FINGERS + 1];
    fingering trial, best;
    int best_cost;
} hand;

/* Open D takes three fingers, though two could hold it. */
enum { HABIT_OPEN_CHORD_HAS_NO_BARRE = 110 };
/* One or two notes by the nut take the fingers of their frets, which frees the index. */
enum { HABIT_FINGER_OF_THE_FRET = 25 };
/* The middle finger reaches over to a bass note beside a muted string, and leans on that string. */
enum { HABIT_MIDDLE_FINGER_MUTES = 50 };

static int barre_cost(const hand *h, int finger) {
    static const int by_finger[FINGERS + 1] = {0, 0, 9, 33, 34};
    const hold *b = &h->holds[finger];
    const fret_number *frets = h->shape->frets;
    bool over_mute = false;
    bool over_higher = false;
    int cost = by_finger[finger] - 33 * (b->notes - 2);
    for (int string = b->first; string < b->last; string++) {
        over_mute |= frets[string] == MUTED;
        over_higher |= frets[string] > b->fret;
        cost += frets[string] == b->fret && h->trial.fingers[string] != finger ? 26 : 0;
    }
    /* The finger has to bend back to clear these. */
    bool before_open = false;
    bool before_lower = false;
    for (int string = b->last + 1; string < h->board->strings; string++) {
        before_open |= frets[string] == OPEN;
        before_lower |= frets[string] > OPEN && frets[string] < b->fret;
    }
    cost += 56 * over_mute + 17 * over_higher + 55 * before_open + 34 * before_lower;
    cost -= finger == INDEX_FINGER && b->last == h->board->strings - 1 ? 61 : 0;
    bool is_open_chord = h->grip.open > 0 && h->grip.fretted <= 3;
    return cost + (is_open_chord && (over_mute || over_higher) ? HABIT_OPEN_CHORD_HAS_NO_BARRE : 0);
}

/* Two fingers that are down, with none down between them. */
static int neighbour_cost(const hand *h, int lower, int upper) {
    const hold *a = &h->holds[lower];
    const hold *b = &h->holds[upper];
    int apart = upper - lower;
    int distance = fretboard_reach(h->board, b->fret - a->fret);
    if (distance > 0) {
        return 51 * excess(distance, apart) + 19 * excess(apart, distance);
    }
    /* Fingers on one fret lie side by side, the lower finger on the lower string. */
    return (lower == INDEX_FINGER ? 3 : -27) + 39 * (apart - 1) + (b->first < a->first ? 74 : 0);
}

/* For the finger that takes the lowest fret. */
static int leading_cost(const hand *h, int finger) {
    const grip *g = &h->grip;
    if (finger != INDEX_FINGER) {
        return (finger - INDEX_FINGER) * (g->lowest_fret == 1 ? 60 : 41);
    }
    bool leans = g->fretted > 3 && grip_span(g) == 0 && h->shape->frets[h->order[0] + 1] == MUTED;
    return leans ? HABIT_MIDDLE_FINGER_MUTES : 0;
}

static int trial_cost(const hand *h) {
    const grip *g = &h->grip;
    bool by_the_nut =
        g->open > 0 && g->fretted <= 2 && fretboard_reach(h->board, g->highest_fret) <= 3;
    int cost = 0;
    int leading = NO_FINGER;
    int previous = NO_FINGER;
    for (int finger = INDEX_FINGER; finger <= FINGERS; finger++) {
        const hold *held = &h->holds[finger];
        if (held->notes == 0) {
            continue;
        }
        leading = leading ? leading : finger;
        cost += 8 * abs(fretboard_reach(h->board, held->fret - g->lowest_fret) - finger + leading);
        cost += held->notes > 1 ? barre_cost(h, finger) : 0;
        cost += previous ? neighbour_cost(h, previous, finger) : 0;
        if (by_the_nut) {
            cost += HABIT_FINGER_OF_THE_FRET * abs(fretboard_reach(h->board, held->fret) - finger);
        }
        previous = finger;
    }
    return cost + (by_the_nut || !leading ? 0 : leading_cost(h, leading));
}

/* Whether a finger can lie on as far as `string`. Only the index has room for another finger on
 * its own fret. */
static bool can_extend(const hand *h, int finger, int string) {
    const hold *held = &h->holds[finger];
    for (int under = held->last + 1; held->notes > 0 && under < string; under++) {
        fret_number fret = h->shape->frets[under];
        if (fret != MUTED && fret < held->fret + (finger != INDEX_FINGER)) {
            return false;
        }
    }
    return true;
}

/* Places the notes from `at` on. Fingers up to `taken` are on lower frets, and `highest` is the
 * highest that is down. */
static void place(hand *h, int at, int taken, int highest) {
    if (at == h->grip.fretted) {
        int cost = trial_cost(h);
        if (cost < h->best_cost) {
            h->best_cost = cost;
            h->best = h->trial;
        }
        return;
    }
    int string = h->order[at];
    fret_number fret = h->shape->frets[string];
    taken = at > 0 && fret > h->shape->frets[h->order[at - 1]] ? highest : taken;
    for (int finger = taken + 1; finger <= FINGERS - h->frets_above[at]; finger++) {
        if (can_extend(h, finger, string)) {
            hold before = h->holds[finger];
            h->holds[finger] =
                (hold){before.notes + 1, fret, before.notes > 0 ? before.first : string, string};
            h->trial.fingers[string] = (uint8_t)finger;
            place(h, at + 1, taken, finger > highest ? finger : highest);
            h->holds[finger] = before;
        }
    }
}

static void sort_notes(hand *h) {
    const fret_number *frets = h->shape->frets;
    int count = 0;
    for (int fret = h->grip.lowest_fret; fret > OPEN && fret <= h->grip.highest_fret; fret++) {
        for (int string = 0; string < h->board->strings; string++) {
            if (frets[string] == fret) {
                h->order[count++] = string;
            }
        }
    }
    for (int at = count - 2; at >= 0; at--) {
        h->frets_above[at] =
            h->frets_above[at + 1] + (frets[h->order[at]] < frets[h->order[at + 1]]);
    }
}

bool shape_fingering(const fretboard *board, const shape *s, fingering *out) {
    hand h = {.board = board, .shape = s, .grip = shape_grip(board, s), .best_cost = INT_MAX};
    if (fretboard_reach(board, grip_span(&h.grip)) <= MAX_SPAN) {
        sort_notes(&h);
        place(&h, 0, NO_FINGER, NO_FINGER);
    }
    *out = h.best;
    return h.best_cost < INT_MAX;
}
