/* A collection at one moment. It never changes, and any thread may read it. Only looking up an id
 * that the tail may hold, or scrolling, takes a lock.
 *
 * Each version of a point takes a slot. Slots only append and never change: editing a payload
 * retires one slot and adds another, which names the same vector rows. Sealing and merging renumber
 * slots and rows, keeping the rows' order, and so begin a new generation. Some numbers belong to
 * nothing, and are never live. */
#pragma once

#include "core/segment/attachment.h"
#include "core/segment/point.h"
#include "core/store/replicator.h"

typedef struct snapshot snapshot;

/* One named vector, as the snapshot sees it. */
typedef struct vector_field {
    const snapshot *snapshot;
    size_t index; /* among the collection's vectors */
    vector_spec spec;
    const vector_view *view;
    size_t live_rows;
    void *attachments[ATTACHMENT_COUNT]; /* NULL where there is none */
    /* Of a sharded collection, the view has only placeholders. Their numbers are reached through
     * `shards`, and `held` has this node's share of them. Otherwise `held` is this field. */
    const struct shard_functions *shards;
    const struct vector_field *held;
} vector_field;

/* Some rows, in any order, as prepared cells. The numbers of ragged ones last as long as the task.
 */
status field_read_rows(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                       void *cells);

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
/* Reads no payload. */
point_id snapshot_point_id(const snapshot *s, uint32_t slot);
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

/* The highest integer id of a live point, if there is one. */
status snapshot_highest_id(task *t, const snapshot *s, bool *found, uint64_t *highest);

/* A segment's slots, or the tail's. Each range starts at a multiple of 64, and has a cache for the
 * filter columns over it, which lasts as long as its slots keep their order. */
typedef struct {
    size_t index, first, count;
    struct cache *columns;
} slot_range;

size_t snapshot_range_count(const snapshot *s);
slot_range snapshot_range(const snapshot *s, size_t index);
/* The only slot of the range that can be the id's live one, or NO_SLOT. */
uint32_t snapshot_find_in(const snapshot *s, slot_range range, point_id id);
/* For answers of filters, shared by the snapshots of a generation. */
struct cache *snapshot_masks(const snapshot *s);
/* Higher for a later generation. */
uint64_t snapshot_generation(const snapshot *s);

/* Where what is derived from a collection is kept. */
typedef struct {
    const char *folder;    /* the data folder */
    const char *directory; /* the collection's own */
    uint64_t identity;     /* a collection that is made anew under a name has another */
} collection_home;

collection_home snapshot_home(const snapshot *s);
/* Fails if any reader has met damage in its segments. A task that holds the snapshot learns the
 * same from task_check_reads(). */
status snapshot_check(task *t, const snapshot *s);
/* Never the same for two snapshots, so it can key a cache. */
uint64_t snapshot_id(const snapshot *s);
/* The same on every node of a cluster that has these contents. Zeroed outside a cluster. */
log_head snapshot_head(const snapshot *s);
const char *snapshot_collection_name(const snapshot *s);
/* Payload keys declared ahead of time, as a JSON object from key to schema. */
span snapshot_payload_schema(const snapshot *s);
/* A JSON object that the collection keeps for its users, and does not read. */
span snapshot_settings(const snapshot *s);
