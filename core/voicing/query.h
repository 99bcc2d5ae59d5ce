/* A search of a voicing set: for a chord, for a progression, or for shapes like a given one. */
#pragma once

#include "core/voicing/conditions.h"
#include "core/voicing/set.h"
#include "core/voicing/voicing.h"

enum { MAX_PHRASE_WORDS = 256, MAX_PROGRESSION_CHORDS = MAX_PHRASE_WORDS };

#define STYLE_NAMES "open jazz"
typedef enum { STYLE_OPEN, STYLE_JAZZ } voicing_style;

typedef struct {
    bool by_chord;
    chord chord; /* in a progression, the first */
    shape like;
    struct {
        const chord *chords;
        size_t count; /* zero unless a progression is asked for */
        bool has_start;
        shape start;
    } progression;
    voicing_style style;
    conditions where;
    const json *filter;        /* in Qdrant's language; may be NULL */
    const uint64_t *shortlist; /* a bitmap of ids outside which nothing passes; may be NULL */
    size_t offset, limit;
    const span *ignored; /* the words of a phrase that cannot bear on its chord */
    size_t ignored_count;
} voicing_query;

/* Fills a query from a line such as "easy open Cmaj7 no barre" or "Dm7 G7 Cmaj7", which it borrows.
 * The second refuses a space that may have been a + before the URL was decoded. */
status voicing_read_phrase(task *t, const fretboard *board, span phrase, voicing_query *query);
status voicing_read_url_phrase(task *t, const fretboard *board, span phrase, voicing_query *query);
/* Follows the refusal of a symbol, and adds to it the chord that the text may have meant. */
status voicing_suggest_chord(task *t, const fretboard *board, span symbol);

typedef struct {
    uint32_t id, slot;
    int cost;
} chord_match;

/* The `wanted` cheapest voicings of a chord, in the query's style and under its filters. */
status chord_matches(task *t, const set_view *view, const voicing_query *query, const chord *c,
                     size_t wanted, chord_match **matches, size_t *count);
/* Sets the query's shortlist if few points pass its filters. That takes a pass over the set, which
 * pays where many chords are searched for. */
status chord_shortlist(task *t, const set_view *view, voicing_query *query);
/* What that search makes of one shape, in the set or not. */
int voicing_cost(const voicing_set *set, const chord *c, voicing_style style, const shape *s);

typedef struct {
    uint32_t slot;
    float score;
    float cosine; /* only in a search for like shapes */
} voicing_hit;

/* For one chord, or for like shapes. The best first. */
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
/* Only the shape, if it has one. */
status set_point_shape(task *t, const set_view *view, uint32_t slot, shape *out, bool *found);
/* Whether a point still has the shape that its id was made for. Cheaper than reading it. */
status set_point_keeps_shape(task *t, const set_view *view, uint32_t slot, bool *out);
/* The point that was made for a shape and still has it, or NO_SLOT. */
status set_find_shape(task *t, const set_view *view, const shape *s, uint32_t *slot);
/* Members of an open object. Edits show, but not in what depends on a `searched` chord. */
status set_point_write(task *t, json_writer *w, const set_point *p, bool searched);
