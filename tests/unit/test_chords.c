/* Chord symbols, diagrams, the generator and naming, without a collection. */
#include <stdio.h>

#include "core/base/random.h"
#include "core/voicing/fingering.h"
#include "core/voicing/generator.h"
#include "core/voicing/set.h"
#include "tests/unit/unit.h"

static const fretboard guitar = {
    .strings = 6, .max_fret = 15, .max_span = 3, .tuning = {40, 45, 50, 55, 59, 64}};

/* The spelling of replies, then the others. */
static const char *const spellings[] = {
    "C|CM|Cmaj|CMaj|Cmajor|C major|c| C|B#",
    "Cm|Cmin|Cmi|C-|CMIN|C minor|C min|cm|C−",
    "Cdim|C°|Co|Cº|Cmb5|Cm(b5)|C diminished|Cdim5",
    "Caug|C+|C+5|C(#5)|C(+5)|C augmented",
    "C5|C(no3)|Cno3|Comit3|C(no 3rd)",
    "Cmaj7|CM7|Cma7|CMA7|CΔ|CΔ7|C△7|C∆7|C^7|C^",
    "Cmaj7|C maj7|C major 7|C7M|C(maj7)|Cmaj(7)|C major seventh",
    "Cm7|Cmin7|C-7|Cmi7|C minor 7|Cm(7)",
    "C7|Cdom7|C(7)|C dominant 7th",
    "Cm7b5|C-7b5|Cm7-5|Cø|Cø7|CØ|Cm7(b5)|Cmin7♭5|Cm7flat5|C half diminished|Cm7(-5)",
    "Dm7b5|Dh7|Dh|D half-dim|Dm7 flat five|Dm7 lowered fifth",
    "Cdim7|C°7|Co7",
    "Ddim7(maj7)|Do7M7|D°7Δ7|Ddim7maj7",
    "C(b5)|C-5",
    "B7|H7|B 7| B7 |B7\n",
    "C/B|C/H|C /B",
    "Cmmaj7|CmMaj7|Cm(maj7)|CmM7|C-Δ7|C-Δ|Cminmaj7|Cm/maj7|Cmi(ma7)|Cm(M7)|C-^7",
    "Cmmaj7b5|CmMaj7(b5)|Cdim(maj7)|Cm(maj7)b5|Cm(maj7,b5)",
    "Caug7|C7#5|C+7|C7+5|C7+|C7(♯5)|C7aug|C7sharp5",
    "Caug9|C9#5|C+9",
    "Cmaj7#5|Cmaj7+5|C+maj7|CaugM7|CM7(#5)",
    "Csus4|Csus|C4|C sus 4|C(sus4)",
    "Csus2|C2",
    "C7sus4|C7sus|Csus7|C7(sus4)",
    "C9sus4|C9sus|Csus9|C11sus4",
    "Csus2sus4|Csus4sus2|Csus24",
    "C6|Cmaj6|CM6|Cadd6|Cadd13",
    "Cm6|C-6|Cmin6",
    "C69|C6/9|C6add9|C6(9)|C6(add9)|CM69",
    "Cm69|Cm6/9|C-69",
    "Cadd9|C(add9)|Cadd2|C(9)|CMadd9|Cmajadd9|C add 9",
    "Cmadd9|Cm(add9)|C-add9|Cminadd9|Cmiadd9|Cm(9)",
    "Cadd11|Cadd4",
    "C9|C7(9)|C7add9|C7/9",
    "Cmaj9|CM9|CΔ9|Cma9|Cmaj7(9)",
    "Cm11|C-11|Cm9add11",
    "Cmaj13|CM13|C△13",
    "C7b9|C7(b9)|C7-9|C7♭9",
    "C7#9|C7+9|C7(#9)",
    "C7b9#5|C7#5b9|C7(b9,#5)|C7(#5, b9)|C7(b9)(#5)|C+7b9|C7(b9#5)|C7(b9/#5)",
    "C7#11|C7+11|C7(#4)",
    "C13b5b9|C13(b9,b5)",
    "C7alt|Calt|C7(alt)",
    "C7(no5)|C7no5|C7omit5",
    "C7(no3)|C7no3",
    "C69/E|C6/9/E",
    "C/F#|C/Gb|C/Fsharp|C/f♯",
    "Bb5|A#5|Bflat5|B♭5|bb5",
    "B(b5)|Cb(b5)|Bmajb5",
    "Ab(b5)|Abb5",
    "F#m7|Gbm7|Fsharpm7|F sharp minor 7|F-sharp m7|F♯-7|E##m7",
    "G#m|Abm",
    "Db/F|C#/E#",
    "E/G#|E/Ab",
};

START_TEST(every_spelling_gives_one_chord) {
    const char *list = spellings[_i];
    char expected[SYMBOL_BYTES];
    snprintf(expected, sizeof expected, "%.*s", (int)strcspn(list, "|"), list);
    for (const char *at = list; *at; at += *at == '|') {
        span symbol = {at, strcspn(at, "|")};
        chord c;
        char text[SYMBOL_BYTES];
        assert_ok(chord_parse(t, symbol, &c));
        ck_assert_msg(strcmp(chord_format(&c, text), expected) == 0, "%.*s gave %s",
                      (int)symbol.size, at, text);
        at += symbol.size;
    }
}
END_TEST

START_TEST(leftovers_are_shown) {
    static const char *const cases[][2] = {
        {"Cmaj7xyz", "\"xyz\""}, {"C8", "\"8\""},  {"C ", "%2B"},     {"C 7", "%2B"},
        {"C7 5", "%2B"},         {"C /E", "%2B"},  {"Cmm", "\"m\""},  {"C77", "\"7\""},
        {"C/J", "\"/J\""},       {"C/", "\"/\""},  {"J7", "root"},    {"", "root"},
        {"C7(b9", "bracket"},    {"C7)", "\")\""}, {"Cadd", "\"add"}, {"C7b", "\"b\""},
        {"C/Em", "\"/Em\""},     {"C5no5", "no5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        chord c;
        assert_fails(chord_parse_from_url(t, span_of(cases[i][0]), &c), STATUS_INVALID,
                     cases[i][1]);
    }
}
END_TEST

START_TEST(any_accepted_symbol_survives_being_respelled) {
    static const char *const pieces[] = {"m",   "maj",  "dim",   "aug", "sus", "sus2", "ø",
                                         "5",   "6",    "7",     "9",   "11",  "13",   "b5",
                                         "#5",  "b9",   "#9",    "#11", "b13", "alt",  "no3",
                                         "no5", "add9", "add11", "/Eb", "(",   ")"};
    random_source source = {4};
    for (int round = 0; round < 30000; round++) {
        char symbol[SYMBOL_BYTES] = "F#";
        char *end = symbol + 2;
        for (size_t count = 1 + random_below(&source, 5); count > 0; count--) {
            end = stpcpy(end, pieces[random_below(&source, COUNT_OF(pieces))]);
        }
        chord c;
        chord again;
        char text[SYMBOL_BYTES];
        if (chord_parse(t, span_of(symbol), &c) == STATUS_OK &&
            (chord_parse(t, span_of(chord_format(&c, text)), &again) != STATUS_OK ||
             memcmp(&c, &again, sizeof c) != 0)) {
            ck_abort_msg("%s was respelled %s", symbol, text);
        }
    }
}
END_TEST

START_TEST(names_use_the_spelling_of_replies) {
    chord_book *book = NULL;
    assert_ok(TASK_NEW(t, book, 1));
    assert_ok(chord_book_fill(t, &guitar, book));
    size_t count = 0;
    for (; count < MAX_QUALITIES && book->qualities[count].text; count++) {
        char text[SYMBOL_BYTES];
        const quality *q = &book->qualities[count];
        ck_assert_str_eq(quality_format(q->degrees, text), q->text);
    }
    ck_assert(count > 0 && count < MAX_QUALITIES);
}
END_TEST

START_TEST(the_generator_counts_and_estimates) {
    static const size_t counts[][2] = {{15, 329087}, {24, 564778}};
    fretboard board = guitar;
    board.max_fret = (uint8_t)counts[_i][0];
    buffer *frets = NULL;
    assert_ok(buffer_create(t, &frets));
    assert_ok(generate_shapes(t, &board, frets));
    ck_assert_uint_eq(frets->size, counts[_i][1] * board.strings);
    ck_assert(fabs((double)estimate_shape_count(&board) / (double)counts[_i][1] - 1) <= 0.02);
}
END_TEST

static bool can_hold(const shape *s, const fingering *held) {
    bool holds = true;
    for (int a = 0; a < MAX_STRINGS; a++) {
        int finger = held->fingers[a];
        holds &= (s->frets[a] > OPEN) == (finger >= INDEX_FINGER && finger <= FINGERS);
        for (int b = 0; finger != NO_FINGER && b < MAX_STRINGS; b++) {
            holds &= s->frets[b] <= s->frets[a] || held->fingers[b] > finger;
            for (int under = a; held->fingers[b] == finger && under < b; under++) {
                holds &= s->frets[under] == MUTED || s->frets[under] >= s->frets[a];
            }
        }
    }
    return holds;
}

START_TEST(every_generated_shape_has_a_playable_fingering) {
    static const fretboard boards[] = {
        {.strings = 6, .max_fret = 5, .max_span = 4, .tuning = {40, 45, 50, 55, 59, 64}},
        {.strings = 8, .max_fret = 2, .max_span = 1, .tuning = {30, 35, 40, 45, 50, 55, 59, 64}},
        {.strings = 4, .max_fret = 9, .max_span = 6, .tuning = {55, 62, 69, 76}, .extra_reach = 1},
    };
    const fretboard *board = &boards[_i];
    buffer *frets = NULL;
    assert_ok(buffer_create(t, &frets));
    assert_ok(generate_shapes(t, board, frets));
    ck_assert_uint_gt(frets->size, 0);
    for (size_t at = 0; at < frets->size; at += board->strings) {
        shape s = {0};
        memcpy(s.frets, frets->data + at, board->strings);
        fingering held;
        char diagram[DIAGRAM_BYTES];
        if (!shape_fingering(board, &s, &held) || !can_hold(&s, &held)) {
            ck_abort_msg("%s has no playable fingering", shape_format(board, &s, diagram));
        }
    }
}
END_TEST

START_TEST(a_damaged_attachment_is_refused) {
    struct {
        set_header header;
        fret_number frets[6];
    } stored = {{SET_FORMAT_VERSION, guitar}, {MUTED, 3, 2, 0, 1, 0}};
    vector_spec spec = {"", DISTANCE_COSINE, .size = 90};
    void *set = NULL;
    assert_ok(voicing_set_attachment.load(t, &spec, (span){(char *)&stored, sizeof stored}, &set));
    voicing_set_attachment.destroy(set);

    for (size_t at = 0; at < sizeof stored; at++) {
        char bytes[sizeof stored];
        memcpy(bytes, &stored, sizeof stored);
        bytes[at] = 120;
        size_t tuning_at = offsetof(set_header, board.tuning);
        if (at < tuning_at + guitar.strings || at >= tuning_at + MAX_STRINGS) {
            assert_fails(voicing_set_attachment.load(t, &spec, (span){bytes, sizeof bytes}, &set),
                         STATUS_DAMAGED, "voicing set");
        }
    }
    assert_fails(voicing_set_attachment.load(t, &spec, (span){(char *)&stored, 4}, &set),
                 STATUS_DAMAGED, "voicing set");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_spelling_gives_one_chord, 0, COUNT_OF(spellings));
    tcase_add_test(tests, leftovers_are_shown);
    tcase_add_test(tests, any_accepted_symbol_survives_being_respelled);
    tcase_add_test(tests, names_use_the_spelling_of_replies);
    tcase_add_loop_test(tests, the_generator_counts_and_estimates, 0, 2);
    tcase_add_loop_test(tests, every_generated_shape_has_a_playable_fingering, 0, 3);
    tcase_add_test(tests, a_damaged_attachment_is_refused);
}
