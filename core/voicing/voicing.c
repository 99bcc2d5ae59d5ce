/* A voicing's payload. It is written for every point of a set, so it avoids printf. */
#include "core/voicing/voicing.h"

#include "core/voicing/ease.h"
#include "core/voicing/fingering.h"

const char *voicing_type_name(voicing_type type) {
    static const char *const names[] = {"close", "drop2", "drop3", "shell", NULL};
    return names[type];
}

void voicing_study(const fretboard *board, const chord_book *book, const shape *s, voicing *out) {
    out->board = board;
    out->shape = *s;
    out->grip = shape_grip(board, s);
    out->sound = shape_sound(board, s);
    out->reading_count = name_sound(book, &out->sound, out->readings);
    out->has_chord = out->reading_count > 0;
    out->chord = out->has_chord ? out->readings[0].heard : (chord){0};
}

status voicing_hear_as(task *t, voicing *v, const chord *c) {
    pitch_set intervals = pitches_above(v->sound.pitches, c->root);
    chord_rule rule = intervals & pitch_bit(0) ? chord_rule_of(c, v->board->strings)
                                               : chord_rule_without_root(c, v->board->strings);
    if (!chord_rule_accepts(&rule, intervals) ||
        (c->bass != NO_PITCH && c->bass != v->sound.bass % OCTAVE)) {
        char diagram[DIAGRAM_BYTES];
        char symbol[SYMBOL_BYTES];
        return fail(t, STATUS_INVALID, "%s is not a voicing of %s",
                    shape_format(v->board, &v->shape, diagram), chord_format(c, symbol));
    }
    v->has_chord = true;
    v->chord = *c;
    return STATUS_OK;
}

const char *voicing_note_name(const voicing *v, int midi) {
    return v->has_chord ? chord_note_name(&v->chord, midi % OCTAVE) : pitch_name(midi % OCTAVE);
}

static bool is_shell(const sound *s) {
    for (int i = 0; i < s->count; i++) {
        pitch_set intervals = pitches_above(s->pitches, s->notes[i] % OCTAVE);
        if ((intervals & degree_intervals(THIRDS)) &&
            (intervals & degree_intervals(MINOR_SEVENTH | MAJOR_SEVENTH))) {
            return true;
        }
    }
    return false;
}

/* A drop voicing is close once its bass goes up an octave, to be second or third from the top. */
static voicing_type type_of(const sound *s) {
    if (s->doubled || s->count < 3) {
        return TYPE_NONE;
    }
    if (s->count == 3 && is_shell(s)) {
        return TYPE_SHELL;
    }
    if (s->top - s->bass < OCTAVE) {
        return TYPE_CLOSE;
    }
    int raised = s->bass + OCTAVE;
    int higher = 0;
    for (int i = 0; i < s->count; i++) {
        int note = s->notes[i] == s->bass ? raised : s->notes[i];
        if (s->count != 4 || s->top - note >= OCTAVE) {
            return TYPE_NONE;
        }
        higher += note > raised;
    }
    return higher == 1 ? TYPE_DROP2 : higher == 2 ? TYPE_DROP3 : TYPE_NONE;
}

/* An inversion has two names: C, and C/E. */
static void write_names(json_writer *w, const voicing *v) {
    int bass = v->sound.bass % OCTAVE;
    json_begin_array(w);
    for (size_t i = 0; i < v->reading_count; i++) {
        const reading *r = &v->readings[i];
        char name[SYMBOL_BYTES];
        char *end = stpcpy(stpcpy(name, chord_note_name(&r->heard, r->heard.root)), r->quality);
        if (r->heard.bass == NO_PITCH) {
            json_put_string(w, name);
        }
        if (bass != r->heard.root) {
            stpcpy(stpcpy(end, "/"), chord_note_name(&r->heard, bass));
            json_put_string(w, name);
        }
    }
    json_end_array(w);
}

void voicing_write_facts(json_writer *w, const voicing *v) {
    const grip *g = &v->grip;
    char diagram[DIAGRAM_BYTES];
    json_put_string(json_name(w, "diagram"), shape_format(v->board, &v->shape, diagram));
    write_names(json_name(w, "names"), v);
    json_begin_array(json_name(w, "frets"));
    for (int string = 0; string < v->board->strings; string++) {
        json_put_i64(w, v->shape.frets[string]);
    }
    json_end_array(w);
    json_begin_array(json_name(w, "midi"));
    for (int i = 0; i < v->sound.count; i++) {
        json_put_i64(w, v->sound.notes[i]);
    }
    json_end_array(w);
    json_put_i64(json_name(w, "lowest_fret"), g->lowest_fret);
    json_put_i64(json_name(w, "highest_fret"), g->highest_fret);
    json_put_i64(json_name(w, "span"), grip_span(g));
    json_put_i64(json_name(w, "fingers"), g->fingers);
    json_put_bool(json_name(w, "barre"), g->barre);
    json_put_i64(json_name(w, "strings"), v->sound.count);
    json_put_i64(json_name(w, "open_strings"), g->open);
    json_put_i64(json_name(w, "inner_mutes"), g->inner_mutes);
    int points = shape_difficulty(v->board, &v->shape, g);
    char digits[] = {'0' + points / 100, '.', '0' + points / 10 % 10, '0' + points % 10};
    json_put_raw(json_name(w, "difficulty"), (span){digits, sizeof digits});
    json_put_string(json_name(w, "type"), voicing_type_name(type_of(&v->sound)));
}

void voicing_write_harmony(json_writer *w, const voicing *v) {
    json_begin_array(json_name(w, "notes"));
    for (int i = 0; i < v->sound.count; i++) {
        json_put_string(w, voicing_note_name(v, v->sound.notes[i]));
    }
    json_end_array(w);
    json_put_string(json_name(w, "bass"), voicing_note_name(v, v->sound.bass));
    json_put_string(json_name(w, "top"), voicing_note_name(v, v->sound.top));

    const chord *c = v->has_chord ? &v->chord : NULL;
    char text[SYMBOL_BYTES];
    json_put_string(json_name(w, "root"), c ? chord_note_name(c, c->root) : NULL);
    json_put_string(json_name(w, "quality"), c ? quality_name(c->degrees, text) : NULL);
    int inversion = c ? chord_inversion(c, v->sound.bass % OCTAVE) : NO_INVERSION;
    if (inversion == NO_INVERSION) {
        json_put_null(json_name(w, "inversion"));
    } else {
        json_put_i64(json_name(w, "inversion"), inversion);
    }
    json_begin_array(json_name(w, "omitted"));
    for (degree_set rest = c ? chord_omitted(c, v->sound.pitches) : 0; rest; rest &= rest - 1) {
        json_put_string(w, degree_label(rest));
    }
    json_end_array(w);
}

void voicing_write_intervals(json_writer *w, const voicing *v) {
    chord unnamed = {v->sound.bass % OCTAVE, ROOT, NO_PITCH};
    const chord *c = v->has_chord ? &v->chord : &unnamed;
    json_begin_array(json_name(w, "intervals"));
    for (int i = 0; i < v->sound.count; i++) {
        json_put_string(w, degree_label(chord_degree_of(c, v->sound.notes[i] % OCTAVE)));
    }
    json_end_array(w);
}

void voicing_write_fingering(json_writer *w, const voicing *v) {
    fingering held;
    if (!shape_fingering(v->board, &v->shape, &held)) {
        json_put_null(json_name(w, "fingering"));
        return;
    }
    json_begin_array(json_name(w, "fingering"));
    for (int string = 0; string < v->board->strings; string++) {
        json_put_i64(w, held.fingers[string]);
    }
    json_end_array(w);
}

bool voicing_key_depends_on_chord(span key) {
    static const char *const keys[] = {"notes",     "bass",    "top",     "root",
                                       "inversion", "quality", "omitted", "intervals"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (span_equals(key, span_of(keys[i]))) {
            return true;
        }
    }
    return false;
}

void voicing_write_payload(buffer *out, const voicing *v) {
    json_writer w = {.out = out};
    json_begin_object(&w);
    voicing_write_facts(&w, v);
    voicing_write_harmony(&w, v);
    json_end_object(&w);
}
