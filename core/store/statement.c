/* Running SQL on a database, and turning SQLite's errors into ours. */
#include <errno.h>
#include <xxhash.h>

#include "core/store/connection.h"
#include "core/store/folder.h"

enum { MOST_COLUMNS = 8 };

uint64_t stored_checksum(span bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

status database_failure(task *t, sqlite3 *connection, int code) {
    int error = errno;
    bool is_explained = connection && sqlite3_errcode(connection) == code;
    const char *reason = is_explained ? sqlite3_errmsg(connection) : sqlite3_errstr(code);
    switch (code & 0xff) {
    case SQLITE_NOMEM: return fail_memory(t);
    case SQLITE_FULL: return fail_with_errno(t, ENOSPC, "write to the store");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: return fail_with_errno(t, error ? error : EIO, "use the store's file");
    case SQLITE_BUSY:
    case SQLITE_LOCKED: return fail(t, STATUS_BUSY, "the store's file is in use: %s", reason);
    case SQLITE_TOOBIG:
        return fail(t, STATUS_TOO_LARGE, "one stored value may take at most 1000000000 bytes");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our SQL is fixed, so the tables are not what they should be */
        return fail(t, STATUS_DAMAGED, "the file is damaged: %s", reason);
    default: return fail(t, STATUS_IO, "the store failed: %s", reason);
    }
}

status database_script(task *t, database *db, const char *script) {
    TRY(database_begin_use(t, db));
    errno = 0;
    int code = sqlite3_exec(db->connection, script, NULL, NULL, NULL);
    status result = code == SQLITE_OK ? STATUS_OK : database_failure(t, db->connection, code);
    database_end_use(db);
    return result;
}

static status prepare(task *t, database *db, const char *text, sqlite3_stmt **out) {
    size_t at = 0;
    while (at + 1 < PREPARED_STATEMENTS && db->prepared[at].text && db->prepared[at].text != text) {
        at++;
    }
    if (db->prepared[at].text != text) {
        sqlite3_stmt *statement = NULL;
        int code = sqlite3_prepare_v2(db->connection, text, -1, &statement, NULL);
        if (code != SQLITE_OK) {
            return database_failure(t, db->connection, code);
        }
        sqlite3_finalize(db->prepared[at].statement);
        db->prepared[at].text = text;
        db->prepared[at].statement = statement;
    }
    *out = db->prepared[at].statement;
    return STATUS_OK;
}

static int bind(sqlite3_stmt *statement, int position, sql_value value) {
    if (value.type == SQL_INTEGER) {
        return sqlite3_bind_int64(statement, position, value.integer);
    }
    const char *data = value.bytes.size ? value.bytes.data : "";
    return sqlite3_bind_blob64(statement, position, data, value.bytes.size, SQLITE_STATIC);
}

static status read_row(task *t, sqlite3_stmt *statement, sql_row_reader *read, void *context) {
    sql_value columns[MOST_COLUMNS] = {0};
    for (int i = 0; i < sqlite3_column_count(statement) && i < MOST_COLUMNS; i++) {
        int type = sqlite3_column_type(statement, i);
        if (type == SQLITE_INTEGER) {
            columns[i].integer = sqlite3_column_int64(statement, i);
        } else if (type == SQLITE_BLOB || type == SQLITE_TEXT) {
            const void *data = sqlite3_column_blob(statement, i);
            columns[i] = sql_bytes(data, data ? (size_t)sqlite3_column_bytes(statement, i) : 0);
        }
    }
    if (sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) {
        return fail_memory(t);
    }
    return read(t, context, columns);
}

static status step(task *t, sqlite3_stmt *statement, sql_row_reader *read, void *context) {
    for (;;) {
        errno = 0;
        int code = sqlite3_step(statement);
        if (code == SQLITE_DONE) {
            return STATUS_OK;
        }
        if (code != SQLITE_ROW) {
            return database_failure(t, sqlite3_db_handle(statement), code);
        }
        if (read) {
            TRY(read_row(t, statement, read, context));
        }
    }
}

static status query(task *t, database *db, sql statement, sql_row_reader *read, void *context) {
    sqlite3_stmt *prepared = NULL;
    TRY(prepare(t, db, statement.text, &prepared));
    int code = SQLITE_OK;
    for (size_t i = 0; i < statement.value_count && code == SQLITE_OK; i++) {
        code = bind(prepared, (int)i + 1, statement.values[i]);
    }
    status result = code == SQLITE_OK ? step(t, prepared, read, context)
                                      : database_failure(t, db->connection, code);
    sqlite3_reset(prepared);
    sqlite3_clear_bindings(prepared);
    return result;
}

status database_query(task *t, database *db, sql statement, sql_row_reader *read, void *context) {
    TRY(database_begin_use(t, db));
    status result = query(t, db, statement, read, context);
    database_end_use(db);
    return result;
}

status sql_read_integer(task *t, void *out, const sql_value *columns) {
    (void)t;
    *(int64_t *)out = columns[0].integer;
    return STATUS_OK;
}

status database_execute(task *t, database *db, sql statement) {
    return database_query(t, db, statement, NULL, NULL);
}

static status transact(task *t, database *db, database_writer *write, void *context) {
    /* Prepared first, so that rolling back needs no memory. */
    sqlite3_stmt *rollback = NULL;
    TRY(prepare(t, db, "ROLLBACK", &rollback));
    TRY(database_execute(t, db, PLAIN_SQL("BEGIN IMMEDIATE")));
    status result = write(t, db, context);
    if (result == STATUS_OK) {
        result = database_execute(t, db, PLAIN_SQL("COMMIT"));
        /* Unless writing them failed, its frames may be whole in the WAL, until the next commit
         * overwrites them. */
        int code = sqlite3_extended_errcode(db->connection);
        bool may_be_whole = code != SQLITE_FULL && code != SQLITE_IOERR_WRITE;
        db->is_in_doubt = result != STATUS_OK && (db->is_in_doubt || may_be_whole);
    }
    if (!sqlite3_get_autocommit(db->connection)) {
        sqlite3_step(rollback);
        sqlite3_reset(rollback);
    }
    return result;
}

status database_transact(task *t, database *db, database_writer *write, void *context) {
    TRY(database_begin_use(t, db));
    status result = transact(t, db, write, context);
    database_end_use(db);
    return result;
}
