/* One SQLite file holding a collection or a decoder. One thread uses a database at a time.
 *
 * A file is born as a draft in the data folder's tmp/, where writes are not synced, and gets its
 * name by database_install(). From then on a commit is on disk when it returns. */
#pragma once

#include "core/base/task.h"

typedef enum { STORED_COLLECTION, STORED_DECODER } stored_kind;

typedef struct database database;

/* The caller owns what these three return. `schema` is any number of SQL statements. */
status database_draft(task *t, const char *folder, stored_kind kind, int format, const char *schema,
                      database **out);
/* Checks the kind and every page's structure, and changes nothing. STATUS_DAMAGED for a bad file,
 * STATUS_INVALID for one whose format is past `newest_format`. */
status database_open(task *t, const char *path, stored_kind kind, int newest_format,
                     database **out);
/* An older format is migrated by writing a draft, and installing it over the file. */
int database_format(const database *db);
/* Any thread, while `source` is neither installed nor closed. Reads the file as it is now, for as
 * long as it stays open, whatever is written to the source. */
status database_open_reader(task *t, const database *source, database **out);

/* Closing a draft deletes it. NULL is allowed. */
void database_close(database *db);
/* Closes a file whose contents failed their checks, and leaves it exactly as it was found. */
void database_abandon(database *db);
/* Closes and deletes. On failure the database stays usable. */
status database_delete(task *t, database *db);
/* Deletes a file that is not open. */
status database_delete_file(task *t, const char *path);

/* Gives a draft, or a file opened in tmp/, its lasting path, in one step that a crash cannot split.
 * `replaced` is the database open at that path, or NULL; success closes it, failure keeps it. */
status database_install(task *t, database *db, const char *path, database *replaced);

/* Copies a reader's contents to a new file, synced only if the caller syncs it. */
status database_copy(task *t, database *reader, const char *path);
size_t database_disk_bytes(const database *db);
size_t database_file_bytes(const char *path);
/* Of its pages. A snapshot file goes on after them. */
status database_content_bytes(task *t, database *db, size_t *out);
/* Whether a crash could bring back a commit that failed, or the file that this one replaced. The
 * next commit that works ends that. */
bool database_is_in_doubt(const database *db);
status database_settle_doubt(task *t, database *db);
/* For a file as it was found: a killed process may not have synced its last commit, or its name. */
status database_sync(task *t, const database *db);

/* Any thread. Closes the connections that have not been used for so long. */
void database_close_idle(double seconds);
/* Once, before any file is opened: counts SQLite's heap as memory in use. */
void database_count_memory(void);
size_t database_memory_bytes(void);

typedef struct {
    enum { SQL_INTEGER, SQL_BYTES } type;
    int64_t integer;
    span bytes;
} sql_value;

static inline sql_value sql_integer(uint64_t integer) {
    return (sql_value){.type = SQL_INTEGER, .integer = (int64_t)integer};
}

static inline sql_value sql_bytes(const void *data, size_t size) {
    return (sql_value){.type = SQL_BYTES, .bytes = {data, size}};
}

/* One statement and its parameters. `text` must be a literal: it is prepared once. */
typedef struct {
    const char *text;
    const sql_value *values;
    size_t value_count;
} sql;

#define SQL(text, ...)                                                                             \
    ((sql){(text), (sql_value[]){__VA_ARGS__}, COUNT_OF(((sql_value[]){__VA_ARGS__}))})
#define PLAIN_SQL(text) ((sql){(text), NULL, 0})

/* Bytes last only for the call, and are not aligned. A column of another type reads as zero. */
typedef status sql_row_reader(task *t, void *context, const sql_value *columns);

/* Sets a 64-bit integer to the first column. */
sql_row_reader sql_read_integer;

status database_execute(task *t, database *db, sql statement);
/* At most eight columns. */
status database_query(task *t, database *db, sql statement, sql_row_reader *read, void *context);

typedef status database_writer(task *t, database *db, void *context);

/* Commits what `write` did if it succeeds, and otherwise none of it. */
status database_transact(task *t, database *db, database_writer *write, void *context);

/* For every stored blob. The seed binds it to its place, such as its key. */
uint64_t stored_checksum(span bytes, uint64_t seed);
