/* A voicing set is an ordinary collection, with a point for each shape and an attachment that holds
 * the fretboard and the shapes. Shape n is the point with id n. */
#pragma once

#include "core/collection/catalog.h"
#include "core/voicing/ease.h"
#include "core/voicing/embedding.h"
#include "core/voicing/naming.h"

/* What ranking a shape for a chord needs to know. */
typedef struct {
    uint32_t id;
    uint16_t open_cost, jazz_cost; /* of the shape alone */
    note_layout notes;
} set_entry;

/* Its id is zero. */
set_entry set_entry_of(const fretboard *board, const shape *s, const grip *g, const sound *heard);

/* It never changes, whatever happens to the points. */
typedef struct {
    fretboard board;
    size_t count;
    shape *shapes;            /* by id */
    awkwardness *awkwardness; /* by id */
    /* The shapes that sound exactly the pitch set p are entries starts[p] to starts[p + 1]. */
    set_entry *entries;
    uint32_t starts[PITCH_SETS + 1];
    chord_book book;
    embedding_tables tables;
} voicing_set;

extern const attachment_type voicing_set_attachment;

awkwardness awkwardness_of(const voicing_set *set, const shape *s);

/* The stored form is this, and then `strings` frets for each shape. */
typedef struct {
    uint8_t version;
    fretboard board;
} set_header;

/* Format 1 ends its header after the tuning. */
enum { SET_FORMAT_VERSION = 2 };

status voicing_set_create(task *t, catalog *cat, const char *name, const fretboard *board,
                          size_t *count);

/* A set as it is now. It lasts as long as the task. */
typedef struct {
    const voicing_set *set;
    const snapshot *snapshot;
    const vector_field *field;
} set_view;

/* STATUS_NOT_FOUND also for a collection that is no voicing set. */
status voicing_set_open(task *t, catalog *cat, const char *name, set_view *out);
