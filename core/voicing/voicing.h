/* Everything that can be said about one shape, and the JSON that says it. */
#pragma once

#include "core/voicing/naming.h"

typedef enum { TYPE_CLOSE, TYPE_DROP2, TYPE_DROP3, TYPE_SHELL, TYPE_NONE } voicing_type;

/* NULL for TYPE_NONE. */
const char *voicing_type_name(voicing_type type);

typedef struct {
    const fretboard *board;
    shape shape;
    grip grip;
    sound sound;
    size_t reading_count;
    reading readings[MAX_READINGS];
    /* The chord that its root, inversion and spelling refer to: at first its plainest reading. */
    bool has_chord;
    chord chord;
} voicing;

void voicing_study(const fretboard *board, const chord_book *book, const shape *s, voicing *out);
/* Refuses a chord that the voicing does not play. */
status voicing_hear_as(task *t, voicing *v, const chord *c);
const char *voicing_note_name(const voicing *v, int midi);

/* These write members of an open object. A stored payload is the first two. */
void voicing_write_facts(json_writer *w, const voicing *v);
void voicing_write_harmony(json_writer *w, const voicing *v);
void voicing_write_intervals(json_writer *w, const voicing *v);
void voicing_write_fingering(json_writer *w, const voicing *v);
/* Whether the harmony or the intervals have a member of this name. */
bool voicing_key_depends_on_chord(span key);

void voicing_write_payload(buffer *out, const voicing *v);
