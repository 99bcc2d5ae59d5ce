/* A collection's segments in order, and what is live in each: its state before the log's first
 * record. A manifest is changed only while it is being made. */
#pragma once

#include "core/segment/segment.h"

typedef struct {
    /* An import's segments are written before they have a place in the order, so these two are
     * added to what the file holds. Any version that the file gives stands. */
    uint64_t version;
    uint64_t *ordinal_offsets; /* for each vector */
    uint64_t dead_bytes;       /* what rewriting the segment would free */
    segment *segment;
    uint64_t *live_slots;
    uint64_t **live_rows; /* for each vector */
} manifest_entry;

typedef struct {
    layout *layout;
    uint64_t identity;          /* a collection that is made anew under a name has another */
    uint64_t version, sequence; /* of the last write, and of the last record, that it takes in */
    uint64_t *next_ordinals;    /* for each vector */
    manifest_entry **entries;
    size_t count;
} manifest;

/* The caller owns what these make. */
status manifest_create(task *t, layout *l, manifest **out);
status manifest_copy(task *t, const manifest *from, manifest **out);
/* NULL is allowed. */
void manifest_destroy(manifest *m);

/* Retains the segment. Its first `live_slots` slots are live, and all its rows. */
status manifest_insert(task *t, manifest *m, size_t position, segment *s, size_t live_slots);
void manifest_remove(manifest *m, size_t position);
/* Its count if it does not have the segment. */
size_t manifest_position(const manifest *m, const segment *s);
/* Removes the segments that have nothing live. */
void manifest_remove_dead(manifest *m);

void entry_kill_slot(manifest_entry *e, size_t slot);
void entry_kill_row(manifest_entry *e, size_t field, size_t row);

static inline size_t entry_bytes(const manifest_entry *e) {
    return e->segment->file->size;
}

point entry_point(const manifest_entry *e, size_t slot);

status manifest_encode(task *t, const manifest *m, span *out);

typedef struct {
    uint64_t name, size, checksum;
} segment_file;

/* Maps one of a manifest's files, and gives its path if it has one, for the segment to free. */
typedef status segment_finder(task *t, void *context, segment_file wanted, size_t slack,
                              mapped_file **out, char **path);
/* The bytes are not trusted. */
status manifest_decode(task *t, layout *l, span bytes, segment_finder *find, void *context,
                       manifest **out);
/* The same segments under a layout with other vectors, before a log that is new. The rows of the
 * vectors that have gone count as waste. */
status manifest_reopen(task *t, const manifest *from, layout *l, segment_finder *find,
                       void *context, manifest **out);
