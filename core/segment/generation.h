/* A collection from one manifest to the next: its segments, and a tail in memory that holds what
 * the log does. Slots and rows are numbered through both.
 *
 * One thread, the writer, changes the tail, and only by appending. A snapshot is therefore just a
 * set of counts: it reads what lies below them without a lock. The exceptions are the tail's id map
 * and the owners of its rows, which may lead to slots that a snapshot does not have and that a
 * rollback may reuse. Those are read, and changed, under `lock`. */
#pragma once

#include <pthread.h>

#include "core/segment/id_map.h"
#include "core/segment/sealed.h"

/* How far the slots, or a vector's rows, have got. Those that the tail has retired are in a list
 * that only appends, so a snapshot makes its bitmap only if a query asks for one. */
typedef struct {
    size_t total, live, retired;
} tally;

typedef struct {
    vector_table *table;
    size_t first_row;    /* the tail's */
    stable_array owners; /* for each of the tail's rows, the newest slot that names it: atomic */
    stable_array
        runs; /* for each 64 of its slots, their first row if the rest follow; else NO_ROW */
    stable_array retired; /* uint32_t */
    tally rows;
} generation_field;

typedef struct payload_block {
    struct payload_block *older;
    char text[];
} payload_block;

typedef struct {
    tally slots;
    payload_block *payloads;
    size_t payload_bytes;
    size_t tail_bytes, retired_bytes; /* estimates of what was added, and of what was made waste */
    bool keeps_sealed_rows;           /* some slot of the tail names a row of a segment */
} generation_counts;

/* The tail's slots by rising id, counted from its first. It is built on demand for scrolling. */
typedef struct {
    pthread_mutex_t lock;
    uint32_t *slots;
    size_t count; /* it holds every slot below this */
} id_order;

typedef struct {
    atomic_size_t references;
    uint64_t id; /* higher for a later one */
    layout *layout;
    struct compute *compute;
    sealed sealed;
    size_t first_slot; /* the tail's */
    pthread_mutex_t lock;
    id_map ids;
    id_order order;
    stable_array slots, retired;
    generation_counts counts;
    cache columns, masks;  /* for filters: the tail's columns, and recent answers */
    size_t filtered_slots; /* how far a filter has read while a write could still fail */
    generation_field fields[];
} generation;

/* Takes the manifest, even on failure. The caller holds the one reference. */
status generation_create(task *t, manifest *m, generation **out);
generation *generation_retain(generation *g);
/* NULL is allowed. */
void generation_release(generation *g);

static inline point_slot *tail_slot(const generation *g, size_t slot) {
    return slot_at(&g->slots, slot - g->first_slot);
}

static inline _Atomic uint32_t *tail_owner(const generation *g, size_t field, size_t row) {
    return stable_array_at(&g->fields[field].owners, row - g->fields[field].first_row);
}

/* Any thread, for slots and rows that it can see. `counts` are those of its snapshot. */
uint32_t generation_find(generation *g, const generation_counts *counts, point_id id);
uint32_t generation_owner(generation *g, const generation_counts *counts, size_t field,
                          uint32_t row);
point generation_point(const generation *g, uint32_t slot);
point_id generation_point_id(const generation *g, uint32_t slot);
uint32_t generation_row(const generation *g, size_t field, uint32_t slot);
uint64_t generation_ordinal(const generation *g, size_t field, uint32_t row);

typedef struct {
    generation_counts counts;
    tally *rows;
} generation_mark;

status generation_take_mark(task *t, const generation *g, generation_mark *out);
/* Undoes everything since the mark. No snapshot taken since then may be alive. */
void generation_roll_back(generation *g, const generation_mark *mark);
