/* The settings of a voicing set, read and checked. */
#include "core/voicing/fretboard.h"

#include <stdio.h>

#include "core/voicing/pitch.h"

#define INSTRUMENT_NAMES "guitar ukulele bass mandolin banjo"

static const fretboard instruments[] = {
    {.strings = 6, .tuning = {40, 45, 50, 55, 59, 64}},
    {.strings = 4, .tuning = {67, 60, 64, 69}},
    {.strings = 4, .tuning = {28, 33, 38, 43}},
    {.strings = 4, .tuning = {55, 62, 69, 76}, .extra_reach = 1},
    {.strings = 5, .tuning = {67, 50, 55, 59, 62}, .has_short_string = true},
};

/* The MIDI note of a name such as Eb2; zero if it is not one. */
static uint64_t midi_of_name(span name) {
    if (name.size < 2) {
        return 0;
    }
    int octave = name.data[--name.size] - '0';
    int semitones = 0;
    if (octave < 0 || octave > 9 || !take_note(&name, &semitones) || name.size > 0) {
        return 0;
    }
    int note = (octave + 1) * OCTAVE + semitones;
    return (uint64_t)note;
}

static status read_open_note(task *t, const json *node, size_t string, uint8_t *out) {
    uint64_t note = 0;
    if (json_type_of(node) == JSON_STRING) {
        note = midi_of_name(json_text(node));
    } else if (json_as_u64(t, node, "tuning", &note) != STATUS_OK) {
        note = 0;
    }
    if (note < LOWEST_OPEN_NOTE || note > HIGHEST_OPEN_NOTE) {
        span source = json_source(node);
        return fail(t, STATUS_INVALID,
                    "tuning[%zu]: expected a note with its octave from \"C0\" to \"C6\", such as "
                    "\"Eb2\", or a MIDI number from %d to %d, got %.*s",
                    string, LOWEST_OPEN_NOTE, HIGHEST_OPEN_NOTE, (int)min_size(source.size, 40),
                    source.data);
    }
    *out = (uint8_t)note;
    return STATUS_OK;
}

static status read_tuning(task *t, const json *tuning, fretboard *out) {
    TRY(json_expect(t, tuning, "tuning", JSON_ARRAY));
    size_t count = json_count(tuning);
    if (count < MIN_STRINGS || count > MAX_STRINGS) {
        return fail(t, STATUS_INVALID, "tuning: expected %d to %d strings, got %zu", MIN_STRINGS,
                    MAX_STRINGS, count);
    }
    const json *first = NULL;
    TRY(json_children(t, tuning, &first));
    *out = (fretboard){0};
    JSON_EACH (note, first) {
        TRY(read_open_note(t, note, out->strings, &out->tuning[out->strings]));
        out->strings++;
    }
    return STATUS_OK;
}

static status read_setting(task *t, const json *settings, const char *key, size_t least,
                           size_t most, uint8_t *out) {
    size_t value = *out;
    TRY(json_option_size(t, settings, key, &value));
    if (value < least || value > most) {
        return fail(t, STATUS_INVALID, "%s: expected %zu to %zu, got %zu", key, least, most, value);
    }
    *out = (uint8_t)value;
    return STATUS_OK;
}

static status read_build(task *t, const json *settings, fretboard *out) {
    bool has_short_string = out->has_short_string;
    TRY(json_option_bool(t, settings, "short_string", &has_short_string));
    out->has_short_string = has_short_string;
    uint8_t frets_per_finger = out->extra_reach + 1;
    TRY(read_setting(t, settings, "frets_per_finger", 1, 2, &frets_per_finger));
    out->extra_reach = frets_per_finger - 1;
    return STATUS_OK;
}

status fretboard_from_json(task *t, const json *settings, fretboard *out) {
    TRY(json_only_keys(t, settings, "the body",
                       "instrument tuning max_fret max_span capo short_string frets_per_finger"));
    const json *tuning = json_get(settings, "tuning");
    if ((tuning != NULL) == (json_get(settings, "instrument") != NULL)) {
        return fail(t, STATUS_INVALID,
                    "expected one of instrument (guitar, ukulele, bass, mandolin or banjo) and "
                    "tuning, got %s",
                    tuning ? "both" : "neither");
    }
    if (tuning) {
        TRY(read_tuning(t, tuning, out));
    } else {
        int instrument = 0;
        TRY(json_option_choice(t, settings, "instrument", INSTRUMENT_NAMES, &instrument));
        *out = instruments[instrument];
    }
    TRY(read_build(t, settings, out));
    out->max_fret = 15;
    out->max_span = out->extra_reach ? 5 : 3;
    TRY(read_setting(t, settings, "max_fret", 1, MAX_FRET, &out->max_fret));
    TRY(read_setting(t, settings, "max_span", 0, MAX_SPAN, &out->max_span));
    return read_setting(t, settings, "capo", 0, MAX_CAPO, &out->capo);
}

void fretboard_write(json_writer *w, const fretboard *board) {
    json_begin_array(json_name(w, "tuning"));
    for (int string = 0; string < board->strings; string++) {
        char name[16];
        int note = board->tuning[string];
        snprintf(name, sizeof name, "%s%d", pitch_name(note % OCTAVE), note / OCTAVE - 1);
        json_put_string(w, name);
    }
    json_end_array(w);
    json_put_u64(json_name(w, "capo"), board->capo);
    json_put_u64(json_name(w, "max_fret"), board->max_fret);
    json_put_u64(json_name(w, "max_span"), board->max_span);
    if (board->has_short_string) {
        json_put_bool(json_name(w, "short_string"), true);
    }
    if (board->extra_reach) {
        json_put_u64(json_name(w, "frets_per_finger"), board->extra_reach + 1U);
    }
}

bool fretboard_is_valid(const fretboard *board) {
    bool valid = board->strings >= MIN_STRINGS && board->strings <= MAX_STRINGS &&
                 board->capo <= MAX_CAPO && board->max_fret <= MAX_FRET &&
                 board->max_span <= MAX_SPAN && board->has_short_string <= 1 &&
                 board->extra_reach <= 1;
    for (int string = 0; valid && string < board->strings; string++) {
        int note = board->tuning[string];
        valid = note >= LOWEST_OPEN_NOTE && note <= HIGHEST_OPEN_NOTE;
    }
    return valid;
}

bool fretboard_has_bass(const fretboard *board) {
    for (int string = 1; string < board->strings; string++) {
        if (board->tuning[string] < board->tuning[string - 1]) {
            return false;
        }
    }
    return !board->extra_reach;
}
