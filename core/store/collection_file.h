/* The tables of a collection's file: a log of records, and a few parts that are replaced whole. */
#pragma once

#include "core/store/database.h"
#include "core/store/record.h"

enum { COLLECTION_FORMAT = 1 };

/* A record as it is written. It borrows nothing from the record it was made from. */
typedef struct {
    record_kind kind;
    uint64_t version, import;
    span changes, payloads, cells;
    uint64_t contents_checksum;
} sealed_record;

status record_seal(task *t, const layout *l, const record *r, sealed_record *out);

/* Part numbers are stored. Attachments follow these two: see attachment_part(). */
enum { PART_LAYOUT = 0, PART_PAYLOAD_SCHEMA = 1, PARTS_PER_VECTOR = 16 };

static inline size_t attachment_part(size_t field, size_t slot) {
    return (field + 1) * PARTS_PER_VECTOR + slot;
}

status collection_file_draft(task *t, const char *folder, database **out);

/* Sequences rise. */
status collection_file_append(task *t, database *db, uint64_t sequence, const sealed_record *r);
/* Deletes the slices of every import that was not shown. */
status collection_file_forget_unshown(task *t, database *db);

/* The highest number that an import in the log has, shown or not; zero if there is none. */
status collection_file_last_import(task *t, database *db, uint64_t *out);

/* Task memory is taken back after each call. */
typedef status record_reader(task *t, void *context, const record *r);
/* Verifies the records after *sequence, which it advances, and reads all but unshown slices. */
status collection_file_replay(task *t, database *db, const layout *l, uint64_t *sequence,
                              record_reader *read, void *context);

/* Empty bytes remove a part, except for the layout. */
status collection_file_put_part(task *t, database *db, size_t part, span bytes);
typedef status part_reader(task *t, void *context, size_t part, span bytes);
/* In rising order, verified. Task memory is taken back after each call. */
status collection_file_read_parts(task *t, database *db, part_reader *read, void *context);
