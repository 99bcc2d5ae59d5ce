/* All of a collection's SQL, but for reading format 1. */
#include "core/collection/file.h"

#include <inttypes.h>

static const char schema[] =
    "CREATE TABLE parts(part INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);"
    "CREATE TABLE log(sequence INTEGER PRIMARY KEY, version INTEGER, checksum INTEGER,"
    "                 changes BLOB, payloads BLOB, cells BLOB);";

status collection_file_draft(task *t, const char *folder, database **out) {
    return database_draft(t, folder, STORED_COLLECTION, COLLECTION_FORMAT, schema, out);
}

static uint64_t checksum_record(const packed_record *r, uint64_t sequence) {
    uint64_t header[] = {sequence, r->version};
    uint64_t checksum = stored_checksum((span){(const char *)header, sizeof header}, 0);
    return stored_checksum(r->cells,
                           stored_checksum(r->payloads, stored_checksum(r->changes, checksum)));
}

static status copy_bytes(task *t, span bytes, span *out) {
    char *copy = NULL;
    TRY(TASK_RESERVE(t, copy, bytes.size));
    *out = (span){bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size};
    return STATUS_OK;
}

status record_pack(task *t, const layout *l, const record *r, packed_record *out) {
    *out = (packed_record){.version = r->version};
    TRY(copy_bytes(t, r->changes, &out->changes));
    TRY(copy_bytes(t, r->payloads, &out->payloads));
    return record_pack_cells(t, l, r->cells, &out->cells);
}

static sql_value sql_span(span bytes) {
    return sql_bytes(bytes.data, bytes.size);
}

status collection_file_append(task *t, database *db, uint64_t *sequence, const packed_record *r) {
    if (r->part != 0) {
        return collection_file_put_part(t, db, r->part, r->part_bytes);
    }
    ++*sequence;
    return database_execute(t, db,
                            SQL("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", sql_integer(*sequence),
                                sql_integer(r->version), sql_integer(checksum_record(r, *sequence)),
                                sql_span(r->changes), sql_span(r->payloads), sql_span(r->cells)));
}

status collection_file_clear_log(task *t, database *db) {
    return database_execute(t, db, PLAIN_SQL("DELETE FROM log"));
}

typedef struct {
    const layout *layout;
    uint64_t *sequence;
    record_reader *read;
    void *context;
} replay;

static status replay_row(task *t, void *context, const sql_value *columns) {
    const replay *state = context;
    uint64_t sequence = ++*state->sequence;
    packed_record stored = {(uint64_t)columns[0].integer, columns[2].bytes, columns[3].bytes,
                            .cells = columns[4].bytes};
    /* The sequence is part of the checksum, so this also finds a record that has been lost. */
    if (checksum_record(&stored, sequence) != (uint64_t)columns[1].integer) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: record %" PRIu64 " fails its checksum",
                    sequence);
    }
    record r = {stored.version, stored.changes, stored.payloads, NULL};
    task_mark mark = task_take_mark(t);
    TRY(task_check(t));
    TRY(record_unpack_cells(t, state->layout, stored.cells, &r.cells));
    TRY(state->read(t, state->context, &r));
    task_rewind(t, mark);
    return STATUS_OK;
}

status collection_file_replay(task *t, database *db, const layout *l, uint64_t *sequence,
                              record_reader *read, void *context) {
    return database_query(
        t, db,
        PLAIN_SQL("SELECT version, checksum, changes, payloads, cells FROM log ORDER BY sequence"),
        replay_row, &(replay){l, sequence, read, context});
}

status collection_file_put_part(task *t, database *db, size_t part, span bytes) {
    if (bytes.size == 0 && part != PART_LAYOUT) {
        return database_execute(t, db, SQL("DELETE FROM parts WHERE part = ?", sql_integer(part)));
    }
    return database_execute(t, db,
                            SQL("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", sql_integer(part),
                                sql_integer(stored_checksum(bytes, part)), sql_span(bytes)));
}

typedef struct {
    part_reader *read;
    void *context;
} part_walk;

static status read_part_row(task *t, void *context, const sql_value *columns) {
    const part_walk *walk = context;
    size_t part = (size_t)columns[0].integer;
    if (stored_checksum(columns[2].bytes, part) != (uint64_t)columns[1].integer) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: part %zu fails its checksum", part);
    }
    task_mark mark = task_take_mark(t);
    TRY(walk->read(t, walk->context, part, columns[2].bytes));
    task_rewind(t, mark);
    return STATUS_OK;
}

status collection_file_read_parts(task *t, database *db, part_reader *read, void *context) {
    return database_query(t, db, PLAIN_SQL("SELECT part, checksum, bytes FROM parts ORDER BY part"),
                          read_part_row, &(part_walk){read, context});
}
