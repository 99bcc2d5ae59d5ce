/* Walks several sorted runs of slots as one, by rising id. Equal ids go by run, then by slot. */
#pragma once

#include "core/segment/segment.h"
#include "core/segment/slot.h"

typedef struct {
    /* Either a segment's slots in its own order, or `order`, which holds slots of `tail`. */
    const segment *segment;
    const stable_array *tail;
    const uint32_t *order;
    size_t rank, count;
    size_t first_slot; /* added to each */
    uint32_t slot;     /* the cursor's: the run's next, and its id */
    point_id id;
} id_run;

typedef struct {
    id_run *runs;
    size_t count;
    const uint64_t *wanted; /* over slots; NULL wants all */
    size_t slot_count;      /* no later slot is wanted */
    id_run *leader, *runner_up;
} id_cursor;

static inline id_run id_run_of(const segment *s, size_t first_slot) {
    return (id_run){.segment = s, .count = s->id_count, .first_slot = first_slot};
}

point_id id_run_at(const id_run *run, size_t rank, uint32_t *slot);
/* The rank of the run's first id that is at least this. */
size_t id_run_rank_from(const id_run *run, point_id first);

/* The caller has set the first four members, and each run's rank. */
void id_cursor_start(id_cursor *c);
/* The run whose `slot` and `id` come next, or NULL at the end. */
const id_run *id_cursor_head(const id_cursor *c);
void id_cursor_advance(id_cursor *c);
