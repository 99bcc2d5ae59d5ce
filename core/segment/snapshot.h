/* A collection at one moment. It never changes, and any thread reads it without locks.
 *
 * Each version of a point takes a slot. Slots only append and never change: editing a payload
 * retires one slot and adds another, which names the same vector rows. Compaction renumbers slots
 * and rows, keeping their order, and so begins a new generation. */
#pragma once

#include "core/collection/attachment.h"
#include "core/segment/point_id.h"

typedef struct snapshot snapshot;

#define NO_SLOT UINT32_MAX
#define NO_ROW UINT32_MAX

/* One named vector, as the snapshot sees it. */
typedef struct {
    size_t index; /* among the collection's vectors */
    vector_spec spec;
    const vector_view *view;
    size_t live_rows; /* the rest are retired, or belong to an import that is not yet shown */
    void *attachments[ATTACHMENT_COUNT]; /* NULL where there is none */
} vector_field;

typedef struct {
    point_id id;
    uint64_t version; /* the write that made it */
    span payload;     /* a JSON object, as it arrived; empty if there is none */
} point;

/* For work that outlives the task that took the snapshot. Any thread. */
void snapshot_retain(const snapshot *s);
void snapshot_release(const snapshot *s);

size_t snapshot_field_count(const snapshot *s);
const vector_field *snapshot_field_at(const snapshot *s, size_t index);
/* NULL or "" is the unnamed vector. A refusal lists the names there are. */
status snapshot_field(task *t, const snapshot *s, const char *name, const vector_field **out);

size_t snapshot_point_count(const snapshot *s);
size_t snapshot_slot_count(const snapshot *s);
/* Retired slots can be read too. */
point snapshot_point(const snapshot *s, uint32_t slot);
uint32_t snapshot_find(const snapshot *s, point_id id);
/* NO_ROW if the point lacks that vector. */
uint32_t snapshot_row_of_slot(const snapshot *s, const vector_field *field, uint32_t slot);
/* Sets, in a bitmap over rows, those of the slots set in a bitmap over slots. */
void snapshot_rows_of_slots(const snapshot *s, const vector_field *field, const uint64_t *slots,
                            uint64_t *rows);
/* The row must be live. */
uint32_t snapshot_slot_of_row(const snapshot *s, const vector_field *field, uint32_t row);

/* A bitmap over slots, and a mask over rows. Both last as long as the snapshot. */
status snapshot_live_slots(task *t, const snapshot *s, const uint64_t **out);
status snapshot_live_rows(task *t, const snapshot *s, const vector_field *field, row_mask *out);

/* Up to `limit` live slots by rising id, from `first` (NULL: the start), among those set in
 * `allowed` (NULL: all). Paging through a collection does not sort it for each page. */
typedef struct {
    const point_id *first;
    const uint64_t *allowed;
    size_t limit;
} id_range;
status snapshot_slots_by_id(task *t, const snapshot *s, const id_range *range, uint32_t **slots,
                            size_t *count);

/* The filter columns of this snapshot's generation. */
struct column_set *snapshot_columns(const snapshot *s);
/* Never the same for two snapshots, so it can key a cache. */
uint64_t snapshot_id(const snapshot *s);
/* Payload keys declared ahead of time, as a JSON object from key to schema. */
span snapshot_payload_schema(const snapshot *s);
