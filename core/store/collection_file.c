/* All of a collection's SQL. */
#include "core/store/collection_file.h"

#include <inttypes.h>

static const char schema[] =
    "CREATE TABLE parts(part INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);"
    "CREATE TABLE log(sequence INTEGER PRIMARY KEY, kind INTEGER, version INTEGER, import INTEGER,"
    "                 checksum INTEGER, changes BLOB, payloads BLOB, cells BLOB);";

status collection_file_draft(task *t, const char *folder, database **out) {
    return database_draft(t, folder, STORED_COLLECTION, COLLECTION_FORMAT, schema, out);
}

static uint64_t checksum_contents(const sealed_record *r) {
    return stored_checksum(r->cells, stored_checksum(r->payloads, stored_checksum(r->changes, 0)));
}

static uint64_t checksum_record(const sealed_record *r, uint64_t sequence) {
    uint64_t header[] = {sequence, r->kind, r->version, r->import};
    return stored_checksum((span){(const char *)header, sizeof header}, r->contents_checksum);
}

static status copy_bytes(task *t, span bytes, span *out) {
    char *copy = NULL;
    TRY(TASK_RESERVE(t, copy, bytes.size));
    *out = (span){bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size};
    return STATUS_OK;
}

status record_seal(task *t, const layout *l, const record *r, sealed_record *out) {
    *out = (sealed_record){.kind = r->kind, .version = r->version, .import = r->import};
    TRY(copy_bytes(t, r->changes, &out->changes));
    TRY(copy_bytes(t, r->payloads, &out->payloads));
    if (r->cells) {
        TRY(record_pack_cells(t, l, r->cells, &out->cells));
    }
    out->contents_checksum = checksum_contents(out);
    return STATUS_OK;
}

static sql_value sql_span(span bytes) {
    return sql_bytes(bytes.data, bytes.size);
}

status collection_file_append(task *t, database *db, uint64_t sequence, const sealed_record *r) {
    return database_execute(t, db,
                            SQL("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                                sql_integer(sequence), sql_integer(r->kind),
                                sql_integer(r->version), sql_integer(r->import),
                                sql_integer(checksum_record(r, sequence)), sql_span(r->changes),
                                sql_span(r->payloads), sql_span(r->cells)));
}

status collection_file_forget_unshown(task *t, database *db) {
    return database_execute(t, db,
                            SQL("DELETE FROM log WHERE kind = ? AND import NOT IN"
                                " (SELECT import FROM log WHERE kind = ?)",
                                sql_integer(RECORD_SLICE), sql_integer(RECORD_SHOW)));
}

status collection_file_last_import(task *t, database *db, uint64_t *out) {
    return database_query(t, db, PLAIN_SQL("SELECT max(import) FROM log"), sql_read_integer, out);
}

typedef struct {
    const layout *layout;
    uint64_t *sequence;
    buffer *shown; /* the numbers of imports, rising */
    record_reader *read;
    void *context;
} replay;

static status note_shown(task *t, void *shown, const sql_value *columns) {
    buffer_append(shown, &columns[0].integer, sizeof columns[0].integer);
    return buffer_status(t, shown);
}

static bool is_shown(const buffer *shown, int64_t import) {
    const int64_t *numbers = (const void *)shown->data;
    size_t low = 0;
    for (size_t high = shown->size / sizeof *numbers; low < high;) {
        size_t middle = (low + high) / 2;
        if (numbers[middle] == import) {
            return true;
        }
        if (numbers[middle] < import) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return false;
}

static status replay_row(task *t, void *context, const sql_value *columns) {
    const replay *state = context;
    uint64_t sequence = (uint64_t)columns[0].integer;
    sealed_record stored = {.kind = (record_kind)columns[1].integer,
                            .version = (uint64_t)columns[2].integer,
                            .import = (uint64_t)columns[3].integer,
                            .changes = columns[5].bytes,
                            .payloads = columns[6].bytes,
                            .cells = columns[7].bytes};
    stored.contents_checksum = checksum_contents(&stored);
    if (checksum_record(&stored, sequence) != (uint64_t)columns[4].integer) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: record %" PRIu64 " fails its checksum",
                    sequence);
    }
    *state->sequence = sequence;
    if (stored.kind == RECORD_SLICE && !is_shown(state->shown, columns[3].integer)) {
        return STATUS_OK;
    }
    record r = {stored.kind, stored.version, stored.import, stored.changes, stored.payloads, NULL};
    task_mark mark = task_take_mark(t);
    TRY(task_check(t));
    TRY(record_unpack_cells(t, state->layout, stored.cells, &r.cells));
    TRY(state->read(t, state->context, &r));
    task_rewind(t, mark);
    return STATUS_OK;
}

status collection_file_replay(task *t, database *db, const layout *l, uint64_t *sequence,
                              record_reader *read, void *context) {
    replay state = {l, sequence, NULL, read, context};
    TRY(buffer_create(t, &state.shown));
    TRY(database_query(t, db,
                       SQL("SELECT import FROM log WHERE sequence > ? AND kind = ? ORDER BY import",
                           sql_integer(*sequence), sql_integer(RECORD_SHOW)),
                       note_shown, state.shown));
    return database_query(t, db,
                          SQL("SELECT sequence, kind, version, import, checksum, changes, payloads,"
                              " cells FROM log WHERE sequence > ? ORDER BY sequence",
                              sql_integer(*sequence)),
                          replay_row, &state);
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
