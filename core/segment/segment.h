/* An immutable file of points and rows, read in place. Any thread may read it, whatever its bytes:
 * a damaged part reads as empty, and is reported by segment_damage().
 *
 * Slots and rows count from zero here. A row has an ordinal, its place in the order of all writes
 * to its vector, which merging keeps. A payload edit moves no row, so a slot may name a row in
 * another segment, by its ordinal. The row's own segment keeps the id, in a dead slot or a stub. */
#pragma once

#include "core/segment/cache.h"
#include "core/segment/layout.h"
#include "core/segment/point.h"

/* From a slot to its row of one vector: a row of the same segment, an ordinal, or nothing. */
typedef uint64_t row_link;
#define LINK_BY_ORDINAL (UINT64_C(1) << 63)
#define NO_LINK UINT64_MAX

enum { SEGMENT_MOST_SLOTS = 1 << 24 };

typedef struct {
    vector_part *part;      /* NULL without rows */
    size_t rows, row_bytes; /* the latter is their mean share of the file */
    uint64_t first_ordinal, last_ordinal;
    const uint64_t *links, *runs, *ordinals; /* NULL if the vector is newer than the segment */
    const uint32_t *owners;
} segment_vector;

typedef struct {
    atomic_size_t references;
    uint64_t name;
    char *path;    /* NULL inside a snapshot file */
    bool is_draft; /* its file goes with it */
    mapped_file *file;
    layout *layout;
    size_t slot_count;
    const struct stored_slot *slots;
    span payloads;
    const uint32_t *id_order, *buckets;
    size_t id_count, bucket_count;
    uint64_t hash_seed;
    point_id lowest_id, highest_id;
    cache columns; /* for filters */
    segment_vector vectors[];
} segment;

/* Takes the file, even on failure. The caller holds the one reference, and sets the name. */
status segment_open(task *t, layout *l, mapped_file *file, segment **out);
segment *segment_retain(segment *s);
/* NULL is allowed. */
void segment_release(segment *s);

point segment_point(const segment *s, size_t slot);
point_id segment_id(const segment *s, size_t slot);
/* The last slot with that id, live or not, or NO_SLOT. */
uint32_t segment_find(const segment *s, point_id id);
/* The slot of this rank among the `id_count` that are not stubs. Equal ids go by slot. */
uint32_t segment_slot_by_rank(const segment *s, size_t rank);

row_link segment_link(const segment *s, size_t field, size_t slot);
/* The first link of 64 slots, if the others count up from it; else NO_LINK. */
row_link segment_run(const segment *s, size_t field, size_t word);
uint32_t segment_owner(const segment *s, size_t field, size_t row);
uint64_t segment_ordinal(const segment *s, size_t field, size_t row);
/* The first row whose ordinal is at least this; `rows` if there is none. */
size_t segment_row_from(const segment *s, size_t field, uint64_t ordinal);

/* NULL if none has been met. */
static inline const char *segment_damage(const segment *s) {
    return mapped_file_damage(s->file);
}
