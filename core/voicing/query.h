/* A search of a voicing set: for a chord, or for shapes like a given one. */
#pragma once

#include "core/voicing/conditions.h"
#include "core/voicing/set.h"
#include "core/voicing/voicing.h"

enum { MAX_PHRASE_WORDS = 64 };

typedef struct {
    bool by_chord;
    chord chord;
    shape like;
    conditions where;
    const json *filter; /* in Qdrant's language; may be NULL */
    size_t offset, limit;
    span ignored[MAX_PHRASE_WORDS]; /* the words of a phrase that meant nothing */
    size_t ignored_count;
} voicing_query;

/* Fills a query from a line such as "easy open Cmaj7 no barre", which it borrows. */
status voicing_read_phrase(task *t, const fretboard *board, span phrase, voicing_query *query);

typedef struct {
    uint32_t slot;
    float score;
    float cosine; /* only in a search for like shapes */
} voicing_hit;

/* The best first. */
status voicing_search(task *t, const set_view *view, const voicing_query *query, voicing_hit **hits,
                      size_t *count);

/* A set's point, which users may have edited, or added themselves. */
typedef struct {
    point point;
    bool has_shape;     /* false if neither its diagram nor its id gives one */
    const json *edited; /* its payload; NULL if that is empty or as it was made */
    voicing voicing;
} set_point;

status set_point_read(task *t, const set_view *view, uint32_t slot, set_point *out);
/* Whether a point still has the shape that its id was made for. Cheaper than reading it. */
status set_point_keeps_shape(task *t, const set_view *view, uint32_t slot, bool *out);
/* The point that was made for a shape and still has it, or NO_SLOT. */
status set_find_shape(task *t, const set_view *view, const shape *s, uint32_t *slot);
/* Members of an open object. Edits show, but not in what depends on a `searched` chord. */
status set_point_write(task *t, json_writer *w, const set_point *p, bool searched);
