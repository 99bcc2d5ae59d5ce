/* The tables of a collection's SQLite file: a short log of records, and parts that are replaced
 * whole. */
#pragma once

#include "core/segment/record.h"
#include "core/store/database.h"

enum { COLLECTION_FORMAT = 2 };

/* Part numbers are stored. Attachments follow these: see attachment_part(). */
enum {
    PART_LAYOUT = 0,
    PART_PAYLOAD_SCHEMA = 1,
    PART_MANIFEST = 2,
    PART_SETTINGS = 3,
    PART_HEAD = 4,
    PARTS_PER_VECTOR = 16
};

/* Whether a copy of the collection has the part too, rather than one of its own. */
static inline bool part_is_copied(size_t part) {
    return part != PART_LAYOUT && part != PART_MANIFEST && part != PART_HEAD;
}

static inline size_t attachment_part(size_t field, size_t slot) {
    return (field + 1) * PARTS_PER_VECTOR + slot;
}

/* A record as it is written. It borrows nothing from the record it was made from. */
typedef struct {
    uint64_t version;
    span changes, payloads, cells;
    /* Or, if `part` is not zero, that part's new bytes. Only the last for a part is kept. */
    size_t part;
    span part_bytes;
} packed_record;

status record_pack(task *t, const layout *l, const record *r, packed_record *out);

status collection_file_draft(task *t, const char *folder, database **out);

/* *sequence is that of the last record of points, and moves on with each. */
status collection_file_append(task *t, database *db, uint64_t *sequence, const packed_record *r);
status collection_file_clear_log(task *t, database *db);

/* Task memory is taken back after each call. */
typedef status record_reader(task *t, void *context, const record *r);
/* Verifies and reads the whole log, which must follow on from *sequence, and advances that. */
status collection_file_replay(task *t, database *db, const layout *l, uint64_t *sequence,
                              record_reader *read, void *context);

/* Empty bytes remove a part, except for the layout. */
status collection_file_put_part(task *t, database *db, size_t part, span bytes);
typedef status part_reader(task *t, void *context, size_t part, span bytes);
/* In rising order, verified. Task memory is taken back after each call. */
status collection_file_read_parts(task *t, database *db, part_reader *read, void *context);
