/* The life of a database file: drafted, installed, opened, checked, copied and deleted. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/store/connection.h"
#include "core/store/folder.h"

enum { READER_PATIENCE_MILLISECONDS = 10000, COPY_STEP_PAGES = 1024 };

/* SQLite's application_id: "akiC" and "akiD". */
static const int64_t kind_marks[] = {
    [STORED_COLLECTION] = 0x616b6943, [STORED_DECODER] = 0x616b6944};

/* Reads go to memory and segments, so the cache need only hold what one commit touches. */
#define COMMON_SETTINGS                                                                            \
    "PRAGMA secure_delete = OFF; PRAGMA trusted_schema = OFF; PRAGMA cache_size = 16;"
#define DRAFT_SETTINGS                                                                             \
    "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"            \
    "PRAGMA auto_vacuum = FULL;"
/* A checkpoint costs three syncs, and comes every 4 MiB of WAL. */
#define DURABLE_SETTINGS                                                                           \
    "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 256;"                                  \
    "PRAGMA journal_size_limit = 5000000;"

void database_disconnect(database *db) {
    for (size_t i = 0; i < PREPARED_STATEMENTS; i++) {
        sqlite3_finalize(db->prepared[i].statement);
    }
    memset(db->prepared, 0, sizeof db->prepared);
    sqlite3_close(db->connection);
    db->connection = NULL;
}

static void leave_untouched(database *db) {
    if (db->connection) {
        sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
}

/* "unix-excl" keeps the WAL's index in memory, so a file can be opened on a full disk. */
static status open_connection(task *t, database *db, int flags) {
    errno = 0;
    int code = sqlite3_open_v2(db->path, &db->connection,
                               flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-excl");
    if (code != SQLITE_OK) {
        status failure = database_failure(t, db->connection, code);
        database_disconnect(db);
        return failure;
    }
    sqlite3_busy_timeout(db->connection, READER_PATIENCE_MILLISECONDS);
    /* A restored file is a stranger's: its schema may not run code. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    return STATUS_OK;
}

status database_connect(task *t, database *db) {
    if (db->connection) {
        return STATUS_OK;
    }
    if (db->is_unsynced) {
        TRY(file_sync_parent(t, db->path));
        db->is_unsynced = false;
    }
    TRY(open_connection(t, db, 0));
    status result = database_script(t, db, COMMON_SETTINGS DURABLE_SETTINGS);
    if (result != STATUS_OK) {
        database_disconnect(db);
    }
    return result;
}

static status allocate(task *t, const char *path, stored_kind kind, database **out) {
    database *db = memory_allocate_zeroed(1, sizeof *db);
    char *copy = memory_copy_text(span_of(path));
    if (!db || !copy) {
        memory_free(db);
        memory_free(copy);
        return fail_memory(t);
    }
    db->path = copy;
    db->kind = kind;
    *out = db;
    return STATUS_OK;
}

static status hand_over(status result, database *db, database **out) {
    if (result == STATUS_OK) {
        *out = db;
    } else {
        database_abandon(db);
    }
    return result;
}

static const char *wal_path(const char *path, char text[PATH_MAX]) {
    snprintf(text, PATH_MAX, "%s-wal", path);
    return text;
}

void database_close(database *db) {
    if (!db) {
        return;
    }
    database_leave_pool(db);
    database_disconnect(db);
    if (db->is_draft) {
        char wal[PATH_MAX];
        unlink(db->path);
        unlink(wal_path(db->path, wal));
    }
    memory_free(db->path);
    memory_free(db);
}

void database_abandon(database *db) {
    if (db) {
        database_leave_pool(db);
        leave_untouched(db);
        database_close(db);
    }
}

static status start_draft(task *t, database *db, const char *schema) {
    char marks[128];
    snprintf(marks, sizeof marks, "PRAGMA application_id = %" PRId64 "; PRAGMA user_version = %d;",
             kind_marks[db->kind], db->format);
    TRY(open_connection(t, db, SQLITE_OPEN_CREATE));
    TRY(database_script(t, db, COMMON_SETTINGS DRAFT_SETTINGS));
    TRY(database_script(t, db, marks));
    return database_script(t, db, schema);
}

status database_draft(task *t, const char *folder, stored_kind kind, int format, const char *schema,
                      database **out) {
    const char *path = NULL;
    database *db = NULL;
    TRY(folder_temporary_path(t, folder, &path));
    TRY(allocate(t, path, kind, &db));
    db->is_draft = true;
    db->format = format;
    return hand_over(start_draft(t, db, schema), db, out);
}

static status read_verdict(task *t, void *context, const sql_value *columns) {
    (void)context;
    span verdict = columns[0].bytes;
    if (span_equals(verdict, span_of("ok"))) {
        return STATUS_OK;
    }
    return fail(t, STATUS_DAMAGED, "the file is damaged: %.*s", (int)verdict.size, verdict.data);
}

static status open_and_check(task *t, database *db, int newest_format) {
    /* SQLite would take an empty file for a new one, and delete its WAL. */
    struct stat info;
    if (stat(db->path, &info) == 0 && (!S_ISREG(info.st_mode) || info.st_size < 512)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: it has no header");
    }
    int64_t mark = 0;
    int64_t version = 0;
    TRY(open_connection(t, db, 0));
    TRY(database_query(t, db, PLAIN_SQL("PRAGMA application_id"), sql_read_integer, &mark));
    TRY(database_query(t, db, PLAIN_SQL("PRAGMA user_version"), sql_read_integer, &version));
    if (mark != kind_marks[db->kind] || version < 1) {
        return fail(t, STATUS_DAMAGED, "the file does not hold one of akin's %s",
                    stored_kind_folder(db->kind));
    }
    if (version > newest_format) {
        return fail(t, STATUS_INVALID,
                    "written by a newer version of akin: its format is %" PRId64
                    ", and this version reads up to %d",
                    version, newest_format);
    }
    TRY(database_script(t, db, COMMON_SETTINGS DURABLE_SETTINGS));
    db->format = (int)version;
    db->is_pooled = true;
    return database_query(t, db, PLAIN_SQL("PRAGMA quick_check(1)"), read_verdict, NULL);
}

status database_open(task *t, const char *path, stored_kind kind, int newest_format,
                     database **out) {
    database *db = NULL;
    TRY(allocate(t, path, kind, &db));
    return hand_over(open_and_check(t, db, newest_format), db, out);
}

int database_format(const database *db) {
    return db->format;
}

static status start_reading(task *t, database *db) {
    TRY(open_connection(t, db, 0));
    leave_untouched(db);
    return database_script(t, db, "BEGIN; SELECT count(*) FROM sqlite_schema;");
}

status database_open_reader(task *t, const database *source, database **out) {
    database *db = NULL;
    TRY(allocate(t, source->path, source->kind, &db));
    return hand_over(start_reading(t, db), db, out);
}

/* The file goes first: a WAL without its file is harmless, and installing removes it. */
status database_delete_file(task *t, const char *path) {
    if (unlink(path) != 0 && errno != ENOENT) {
        return fail_with_errno(t, errno, "delete the file");
    }
    char wal[PATH_MAX];
    unlink(wal_path(path, wal));
    /* There is no way back from here, so a failed sync cannot fail the deletion. */
    (void)file_sync_parent(t, path);
    return STATUS_OK;
}

status database_delete(task *t, database *db) {
    TRY(database_delete_file(t, db->path));
    database_abandon(db);
    return STATUS_OK;
}

static status read_checkpoint(task *t, void *context, const sql_value *columns) {
    (void)context;
    if (columns[0].integer != 0) {
        return fail(t, STATUS_BUSY, "the file is being copied for a snapshot");
    }
    return STATUS_OK;
}

/* Leaves everything in the file itself, and the connection closed. */
static status settle(task *t, database *db) {
    TRY(database_query(t, db, PLAIN_SQL("PRAGMA wal_checkpoint(TRUNCATE)"), read_checkpoint, NULL));
    database_leave_pool(db);
    database_disconnect(db);
    db->is_in_doubt = false;
    return STATUS_OK;
}

static size_t file_bytes(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? (size_t)info.st_size : 0;
}

/* A file that is not open still has commits in its WAL, if the disk was full when it was closed. */
static status settle_closed(task *t, const char *path, stored_kind kind) {
    char wal[PATH_MAX];
    database *db = NULL;
    if (file_bytes(wal_path(path, wal)) == 0 || file_bytes(path) == 0) {
        return STATUS_OK;
    }
    status result = database_open(t, path, kind, INT_MAX, &db);
    if (result == STATUS_OK) {
        result = settle(t, db);
        database_close(db);
    }
    return result == STATUS_DAMAGED ? STATUS_OK : result;
}

static status move_into_place(task *t, database *db, const char *path, database *replaced) {
    TRY(database_script(t, db, "PRAGMA journal_mode = WAL;"));
    TRY(settle(t, db));
    TRY(file_sync(t, db->path));
    TRY(replaced ? settle(t, replaced) : settle_closed(t, path, db->kind));
    /* The old file's WAL must never meet the new file. */
    char wal[PATH_MAX];
    if (unlink(wal_path(path, wal)) != 0 && errno != ENOENT) {
        return fail_with_errno(t, errno, "delete the old file's log");
    }
    TRY(file_sync_parent(t, path));
    bool is_new = access(path, F_OK) != 0;
    if (rename(db->path, path) != 0) {
        return fail_with_errno(t, errno, "move the file into place");
    }
    /* A replacement cannot be undone. Connecting syncs again, before any write is accepted. */
    status synced = file_sync_parent(t, path);
    if (synced != STATUS_OK && is_new) {
        unlink(path);
        return synced;
    }
    db->is_unsynced = synced != STATUS_OK;
    return STATUS_OK;
}

status database_install(task *t, database *db, const char *path, database *replaced) {
    char *copy = memory_copy_text(span_of(path));
    if (!copy) {
        return fail_memory(t);
    }
    status result = move_into_place(t, db, path, replaced);
    if (result != STATUS_OK) {
        memory_free(copy);
        return result;
    }
    database_close(replaced);
    memory_free(db->path);
    db->path = copy;
    db->is_draft = false;
    db->is_pooled = true;
    return STATUS_OK;
}

static status copy_pages(task *t, database *reader, database *copy) {
    TRY(open_connection(t, copy, SQLITE_OPEN_CREATE));
    TRY(database_script(t, copy, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;"));
    sqlite3_backup *backup =
        sqlite3_backup_init(copy->connection, "main", reader->connection, "main");
    if (!backup) {
        return database_failure(t, copy->connection, sqlite3_errcode(copy->connection));
    }
    status result = STATUS_OK;
    for (int code = SQLITE_OK; code == SQLITE_OK && result == STATUS_OK;) {
        errno = 0;
        code = sqlite3_backup_step(backup, COPY_STEP_PAGES);
        bool is_going_well = code == SQLITE_OK || code == SQLITE_DONE;
        result = is_going_well ? task_check(t) : database_failure(t, NULL, code);
    }
    sqlite3_backup_finish(backup);
    return result;
}

status database_copy(task *t, database *reader, const char *path) {
    database *copy = NULL;
    TRY(allocate(t, path, reader->kind, &copy));
    status result = database_begin_use(t, reader);
    if (result == STATUS_OK) {
        result = copy_pages(t, reader, copy);
        database_end_use(reader);
    }
    copy->is_draft = result != STATUS_OK;
    database_close(copy);
    return result;
}

size_t database_file_bytes(const char *path) {
    char wal[PATH_MAX];
    return file_bytes(path) + file_bytes(wal_path(path, wal));
}

size_t database_disk_bytes(const database *db) {
    return database_file_bytes(db->path);
}

bool database_is_in_doubt(const database *db) {
    return db->is_in_doubt || db->is_unsynced;
}

/* Any commit will do, and this one changes nothing. */
static status rewrite_format(task *t, database *db, void *unused) {
    (void)unused;
    char mark[64];
    snprintf(mark, sizeof mark, "PRAGMA user_version = %d;", db->format);
    return database_script(t, db, mark);
}

status database_settle_doubt(task *t, database *db) {
    return database_transact(t, db, rewrite_format, NULL);
}

status database_sync(task *t, const database *db) {
    char wal[PATH_MAX];
    TRY(file_bytes(wal_path(db->path, wal)) > 0 ? file_sync(t, wal) : STATUS_OK);
    return file_sync_parent(t, db->path);
}

status database_content_bytes(task *t, database *db, size_t *out) {
    int64_t pages = 0;
    int64_t page_bytes = 0;
    TRY(database_query(t, db, PLAIN_SQL("PRAGMA page_count"), sql_read_integer, &pages));
    TRY(database_query(t, db, PLAIN_SQL("PRAGMA page_size"), sql_read_integer, &page_bytes));
    *out = (size_t)(pages * page_bytes);
    return STATUS_OK;
}
