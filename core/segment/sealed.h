/* The segments of one manifest, numbered end to end. Each begins at a multiple of 64 slots and
 * rows, so a bitmap over all of them is their own bitmaps in a row. The numbers between belong to
 * nothing. It never changes, and any thread may read it. */
#pragma once

#include "core/segment/manifest.h"

/* A slot or a row, as its own segment counts it. */
typedef struct {
    size_t entry, index;
} place;

typedef struct {
    size_t *first_rows;     /* for each entry, and then the tail's */
    uint64_t *end_ordinals; /* for each entry: past the last of its rows, or of those before */
    size_t stored_rows, live_rows;
} sealed_vector;

typedef struct {
    manifest *manifest;
    size_t *first_slots; /* for each entry, and then the tail's */
    size_t live_slots, bytes, dead_bytes;
    sealed_vector *vectors;
} sealed;

/* Takes the manifest, even on failure, and numbers its slots. The caller finishes the result. */
status sealed_start(task *t, manifest *m, sealed *out);
void sealed_finish(sealed *s);
/* Numbers a vector's rows, by making a table over them. The caller owns the table. */
status sealed_create_table(task *t, sealed *s, size_t field, vector_table **out);

static inline size_t sealed_slot_count(const sealed *s) {
    return s->first_slots[s->manifest->count];
}

static inline size_t sealed_row_count(const sealed *s, size_t field) {
    return s->vectors[field].first_rows[s->manifest->count];
}

place sealed_slot_place(const sealed *s, size_t slot);
place sealed_row_place(const sealed *s, size_t field, size_t row);

/* The live slot of an id, or NO_SLOT. */
uint32_t sealed_find(const sealed *s, point_id id);
/* Empty for a slot in a gap. */
point sealed_point(const sealed *s, size_t slot);
point_id sealed_point_id(const sealed *s, size_t slot);
uint32_t sealed_row_of_slot(const sealed *s, size_t field, size_t slot);
/* The row that a link of this entry names, or NO_ROW. */
uint32_t sealed_follow(const sealed *s, size_t field, size_t entry, row_link link);
/* The same, unless the rows of the `count` links from this one no longer follow each other. */
uint32_t sealed_follow_run(const sealed *s, size_t field, size_t entry, row_link link,
                           size_t count);
/* The slot that holds the id of a row's point, whether or not it is still live. */
place sealed_home_of_row(const sealed *s, size_t field, size_t row);
uint64_t sealed_ordinal(const sealed *s, size_t field, place row);
/* The first stored row whose ordinal is at least this. Past the last, `entry` is their count. */
place sealed_row_from(const sealed *s, size_t field, uint64_t ordinal);

/* These set the bits of what the manifest has as live. */
void sealed_mark_slots(const sealed *s, uint64_t *slots);
void sealed_mark_rows(const sealed *s, size_t field, uint64_t *rows);

/* For each vector, the newest part before an entry, or else the first there is, or NULL. */
status sealed_neighbours(task *t, const sealed *s, size_t entry, const vector_part ***out);

/* NULL if none has been met. */
const char *sealed_damage(const sealed *s);
