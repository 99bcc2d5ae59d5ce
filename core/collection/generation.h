/* A collection's slots and rows in memory, from one compaction to the next.
 *
 * One thread, the writer, changes a generation, and only by appending. A snapshot is therefore
 * just a set of counts: it reads what lies below them without a lock. The exceptions are the id
 * map and the owners of rows, which may lead to slots that a snapshot does not have and that a
 * rollback may reuse. Those are read, and changed, under `lock`. */
#pragma once

#include <pthread.h>

#include "core/collection/id_map.h"
#include "core/collection/liveness.h"
#include "core/collection/shared.h"
#include "core/store/record.h"

typedef struct {
    vector_table *table;
    stable_array owners; /* for each row, the newest slot that names it: an atomic uint32_t */
    stable_array runs;   /* for each 64 slots, their first row if the rest follow it; else NO_ROW */
    stable_array flips;
    tally rows;
} generation_field;

typedef struct {
    tally slots;
    size_t payload_bytes, live_payload_bytes;
    size_t unowned_rows; /* live, but not yet named by a slot: zero between writes */
    uint64_t highest_id; /* no integer id, live or retired, is higher */
} generation_counts;

/* Slots by rising id, built on demand for scrolling. */
typedef struct {
    pthread_mutex_t lock;
    uint32_t *slots;
    size_t count; /* it holds every slot below this */
} id_order;

typedef struct {
    atomic_size_t references;
    layout *layout;
    struct compute *compute;
    pthread_mutex_t lock;
    id_map ids;
    id_order order;
    stable_array slots, flips;
    task payloads; /* only its memory is used */
    generation_counts counts;
    struct column_set *columns;
    size_t filtered_slots; /* how far a filter has read while a write could still fail */
    generation_field fields[];
} generation;

/* The caller holds the one reference. */
status generation_create(task *t, layout *l, generation **out);
generation *generation_retain(generation *g);
/* NULL is allowed. */
void generation_release(generation *g);

/* Any thread. The live slot of an id among the first `slot_count`, or NO_SLOT. */
uint32_t generation_find(generation *g, size_t slot_count, point_id id);
/* Any thread. The slot that names a live row among the first `slot_count`. */
uint32_t generation_owner(generation *g, size_t slot_count, size_t field, uint32_t row);

static inline _Atomic uint32_t *generation_owner_at(const generation *g, size_t field, size_t row) {
    return stable_array_at(&g->fields[field].owners, row);
}

/* An estimate of the memory in use, and of what compaction would free. */
void generation_weigh(const generation *g, size_t *live_bytes, size_t *dead_bytes);

typedef struct {
    generation_counts counts;
    task_mark payloads;
    tally *rows;
} generation_mark;

status generation_take_mark(task *t, const generation *g, generation_mark *out);
/* Undoes everything since the mark. No snapshot taken since then may be alive. */
void generation_roll_back(generation *g, const generation_mark *mark);
