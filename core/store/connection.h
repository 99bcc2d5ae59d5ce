/* The inside of a database, shared by its file operations and its statements. */
#pragma once

#include <sqlite3.h>

#include "core/store/database.h"

enum { PREPARED_STATEMENTS = 24 };

struct database {
    char *path;
    stored_kind kind;
    int format;
    bool is_draft, is_in_bulk;
    sqlite3 *connection; /* NULL from a renaming until the next use */
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } prepared[PREPARED_STATEMENTS];
};

status database_connect(task *t, database *db);
/* Call it straight after SQLite returned `code`, while errno still holds the cause. */
status database_failure(task *t, sqlite3 *connection, int code);
/* Runs any number of statements, unprepared. */
status database_script(task *t, database *db, const char *script);
/* In bulk, commits are not synced. Not inside a transaction. */
status database_set_bulk(task *t, database *db, bool is_in_bulk);
/* Has the disk begin on what was written, so that the next sync finds little to do. */
void database_start_writeback(const database *db);
