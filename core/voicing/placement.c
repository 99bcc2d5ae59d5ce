/* Players number strings from the last of the tuning: a guitar's sixth string is its low E. */
#include "core/voicing/placement.h"

/* An open chord lies within this many frets of the nut. */
enum { OPEN_CHORD_FRETS = 3 };

static status string_index(task *t, const fretboard *board, condition which, int number, int *out) {
    *out = board->strings - number;
    return *out >= 0 ? STATUS_OK
                     : fail(t, STATUS_INVALID, "%s: expected a string from 1 to %d, got %d",
                            condition_name(which), board->strings, number);
}

static status read_string_set(task *t, unsigned numbers, placement *out) {
    for (; numbers; numbers &= numbers - 1) {
        int string = 0;
        TRY(string_index(t, out->board, WHERE_string_set, __builtin_ctz(numbers), &string));
        out->strings |= 1U << (unsigned)string;
    }
    return STATUS_OK;
}

/* The E shape has its root where an open E chord has: on the first string that reaches it. */
static status read_caged(task *t, int letter, placement *out) {
    const fretboard *board = out->board;
    for (int string = board->has_short_string; string < board->strings; string++) {
        int fret = pitch_above(letter, board->tuning[string] % OCTAVE);
        if (fretboard_reach(board, fret) > OPEN_CHORD_FRETS) {
            continue;
        }
        if (out->root_string != ANYWHERE && out->root_string != string) {
            return fail(t, STATUS_INVALID, "root_string: the %s shape has its root on string %d",
                        pitch_name(letter), board->strings - string);
        }
        out->root_string = string;
        out->root_fret = fret;
        return STATUS_OK;
    }
    return fail(t, STATUS_INVALID, "caged: this tuning has no open %s chord", pitch_name(letter));
}

static bool asks_for_a_bass(const conditions *where, const chord *searched) {
    return where->values[WHERE_string_set].given || where->values[WHERE_inversion].given ||
           where->values[WHERE_bass].given || (searched && searched->bass != NO_PITCH);
}

status placement_of(task *t, const fretboard *board, const conditions *where, const chord *searched,
                    placement *out) {
    *out = (placement){.board = board, .root_string = ANYWHERE, .root_fret = ANYWHERE};
    TRY(read_string_set(t, (unsigned)where->values[WHERE_string_set].number, out));
    if (where->values[WHERE_rootless].given) {
        out->root = where->values[WHERE_rootless].number > 0 ? ROOT_ABSENT : ROOT_SOUNDS;
    }
    if (where->values[WHERE_root_string].given) {
        int number = (int)where->values[WHERE_root_string].number;
        TRY(string_index(t, board, WHERE_root_string, number, &out->root_string));
    }
    if (where->values[WHERE_caged].given) {
        TRY(read_caged(t, (int)where->values[WHERE_caged].number, out));
    }
    /* From the top two strings, there is no room for a chord above the root. */
    out->root_is_first = fretboard_has_bass(board) && !asks_for_a_bass(where, searched) &&
                         out->root_string < board->strings - 2;
    return STATUS_OK;
}

/* Whether the shape lies within the reach of an open chord whose nut has moved to `nut`. */
static bool lies_above(const fretboard *board, const shape *s, int nut) {
    for (int string = board->has_short_string; string < board->strings; string++) {
        fret_number fret = s->frets[string];
        if (fret != MUTED &&
            (fret < nut || fretboard_reach(board, fret - nut) > OPEN_CHORD_FRETS)) {
            return false;
        }
    }
    return nut >= 0;
}

bool placement_admits(const placement *p, const shape *s, int root) {
    unsigned sounding = 0;
    unsigned roots = 0;
    for (int string = p->board->strings; string-- > 0;) {
        fret_number fret = s->frets[string];
        bool is_root = fret != MUTED && fretboard_note(p->board, string, fret) % OCTAVE == root;
        sounding = sounding << 1 | (fret != MUTED);
        roots = roots << 1 | is_root;
    }
    if ((p->strings && sounding != p->strings) || (placement_needs_root(p) && root == NO_PITCH) ||
        p->root == (roots ? ROOT_ABSENT : ROOT_SOUNDS)) {
        return false;
    }
    if (p->root_string == ANYWHERE) {
        return true;
    }
    unsigned wanted = 1U << (unsigned)p->root_string;
    return (roots & wanted) && !(p->root_is_first && (sounding & (wanted - 1))) &&
           (p->root_fret == ANYWHERE ||
            lies_above(p->board, s, s->frets[p->root_string] - p->root_fret));
}
