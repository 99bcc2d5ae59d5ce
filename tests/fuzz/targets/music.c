/* Chord symbols, diagrams and search phrases. What is parsed must print, and parse to the same. */
#include "core/voicing/query.h"
#include "tests/fuzz/fuzz.h"

static const fretboard boards[] = {
    {.strings = 6, .max_fret = 15, .max_span = 4, .tuning = {40, 45, 50, 55, 59, 64}},
    {.strings = 4, .max_fret = 12, .max_span = 3, .capo = 2, .tuning = {67, 60, 64, 69}}};

static void check_chord(task *t, const chord *c) {
    char text[SYMBOL_BYTES];
    chord again;
    require(chord_parse(t, span_of(chord_format(c, text)), &again) == STATUS_OK);
    require(again.root == c->root && again.degrees == c->degrees && again.bass == c->bass);
}

static void check_shape(task *t, const fretboard *board, const shape *s) {
    char text[DIAGRAM_BYTES];
    shape again;
    require(shape_parse(t, board, span_of(shape_format(board, s, text)), &again) == STATUS_OK);
    require(shape_equals(s, &again) && shape_sound(board, s).count > 0);
    require(shape_grip(board, s).fingers <= board->strings);
}

status fuzz_chord(task *t, span input) {
    chord c;
    TRY(chord_parse(t, input, &c));
    check_chord(t, &c);
    return STATUS_OK;
}

status fuzz_phrase(task *t, span input) {
    const fretboard *board = &boards[input.size % COUNT_OF(boards)];
    voicing_query query = {0};
    if (shape_parse(t, board, input, &query.like) == STATUS_OK) {
        check_shape(t, board, &query.like);
    }
    query = (voicing_query){0};
    TRY(voicing_read_phrase(t, board, input, &query));
    if (query.by_chord) {
        check_chord(t, &query.chord);
    } else {
        check_shape(t, board, &query.like);
    }
    return STATUS_OK;
}
