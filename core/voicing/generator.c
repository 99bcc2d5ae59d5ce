/* Shapes are found position by position: a position is all those with one lowest fret. */
#include "core/voicing/generator.h"

#include "core/base/random.h"

enum { SAMPLES_A_POSITION = 4000 };

typedef struct {
    const fretboard *board;
    int lowest_fret; /* zero: no string is fretted */
    size_t choice_count;
    fret_number choices[MAX_SPAN + 3];
} position;

static position position_at(const fretboard *board, int lowest_fret) {
    position p = {board, lowest_fret, 2, {MUTED, OPEN}};
    int last = lowest_fret > 0 ? lowest_fret + board->max_span : -1;
    for (int fret = lowest_fret; fret <= last && fret <= board->max_fret; fret++) {
        p.choices[p.choice_count++] = (fret_number)fret;
    }
    return p;
}

static bool belongs(const position *p, const shape *s) {
    grip g = shape_grip(p->board, s);
    return g.lowest_fret == p->lowest_fret && g.fingers <= FINGERS &&
           !(p->board->has_short_string && s->frets[0] > OPEN) &&
           pitch_count(shape_sound(p->board, s).pitches) >= 2;
}

size_t estimate_shape_count(const fretboard *board) {
    random_source source = {1};
    double total = 0;
    for (int fret = 0; fret <= board->max_fret; fret++) {
        position p = position_at(board, fret);
        size_t kept = 0;
        for (int sample = 0; sample < SAMPLES_A_POSITION; sample++) {
            shape s = {0};
            for (int string = 0; string < board->strings; string++) {
                s.frets[string] = p.choices[random_below(&source, p.choice_count)];
            }
            kept += belongs(&p, &s);
        }
        total += pow((double)p.choice_count, board->strings) * (double)kept / SAMPLES_A_POSITION;
    }
    return (size_t)total;
}

/* Tries each choice on `string` and those after it, while fingers remain for the upper frets. */
static void extend(const position *p, shape *s, int string, int free_fingers, buffer *out) {
    if (string == p->board->strings) {
        if (belongs(p, s)) {
            buffer_append(out, s->frets, p->board->strings);
        }
        return;
    }
    for (size_t i = 0; i < p->choice_count; i++) {
        fret_number fret = p->choices[i];
        bool takes_finger = fret > p->lowest_fret && (string == 0 || fret != s->frets[string - 1]);
        if (free_fingers >= takes_finger) {
            s->frets[string] = fret;
            extend(p, s, string + 1, free_fingers - takes_finger, out);
        }
    }
}

status generate_shapes(task *t, const fretboard *board, buffer *out) {
    size_t estimate = estimate_shape_count(board);
    if (estimate > MAX_VOICINGS) {
        return fail(t, STATUS_TOO_LARGE,
                    "these settings give an estimated %zu voicings, and the limit is %d: lower "
                    "max_fret or max_span",
                    round_up(estimate, 10000), MAX_VOICINGS);
    }
    for (int fret = 0; fret <= board->max_fret; fret++) {
        TRY(task_check(t));
        position p = position_at(board, fret);
        extend(&p, &(shape){0}, 0, FINGERS - 1, out);
    }
    return buffer_status(t, out);
}
