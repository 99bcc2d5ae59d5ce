/* The inside of a database, shared by its file operations and its statements. */
#pragma once

#include <sqlite3.h>
#include <sys/queue.h>

#include "core/store/database.h"

enum { PREPARED_STATEMENTS = 24 };

struct database {
    char *path;
    stored_kind kind;
    int format;
    bool is_draft;
    bool is_pooled;   /* neither a draft nor a reader, so the pool may close its connection */
    bool is_in_doubt; /* its last commit failed, but may be whole on the disk */
    bool is_unsynced; /* its name may not be on the disk yet */
    size_t use_depth;
    /* These three are under the pool's lock. */
    enum { DATABASE_UNPOOLED, DATABASE_BUSY, DATABASE_IDLE, DATABASE_CLOSING } use;
    double idle_since;
    TAILQ_ENTRY(database) idle_link;
    sqlite3 *connection; /* NULL until the next use */
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } prepared[PREPARED_STATEMENTS];
};

status database_connect(task *t, database *db);
void database_disconnect(database *db);
/* Between these two, which nest, the connection is open and the pool leaves it alone. */
status database_begin_use(task *t, database *db);
void database_end_use(database *db);
/* The pool leaves it alone until its next use has ended. */
void database_leave_pool(database *db);
/* Call it straight after SQLite returned `code`, while errno still holds the cause. */
status database_failure(task *t, sqlite3 *connection, int code);
/* Runs any number of statements, unprepared. */
status database_script(task *t, database *db, const char *script);
