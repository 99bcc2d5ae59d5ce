#include "core/collection/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/collection/replica.h"
#include "core/store/archive.h"
#include "core/store/folder.h"

enum { ALIGNMENT = 64 << 10, STEP_BYTES = 1 << 20 };

typedef struct {
    collection *collection;
    const char *path;
    const snapshot *snapshot;
    uint64_t version;
} moment;

static status copy_database(task *t, writer *w, void *context) {
    moment *m = context;
    TRY(database_copy(t, w->contents->db, m->path));
    m->version = w->contents->version;
    return collection_snapshot(t, m->collection, &m->snapshot);
}

/* Through a buffer, since a system call would fail on a lost page rather than signal. */
static status append_segment(task *t, int file, const mapped_file *from, char *buffer) {
    off_t end = lseek(file, 0, SEEK_END);
    if (end < 0 || lseek(file, (off_t)round_up((size_t)end, ALIGNMENT), SEEK_SET) < 0) {
        return fail_with_errno(t, errno, "write the snapshot");
    }
    TRY(mapped_file_check_afresh(t, from));
    for (size_t done = 0; done < from->size; done += STEP_BYTES) {
        size_t size = min_size(STEP_BYTES, from->size - done);
        TRY(task_check(t));
        TRY(file_write(t, file, (span){memcpy(buffer, from->data + done, size), size}));
    }
    return STATUS_OK;
}

static status append_segments(task *t, int file, const snapshot *s) {
    const manifest *m = s->generation->sealed.manifest;
    char *buffer = NULL;
    TRY(TASK_RESERVE(t, buffer, m->count > 0 ? STEP_BYTES : 0));
    for (size_t i = 0; i < m->count; i++) {
        TRY(append_segment(t, file, m->entries[i]->segment->file, buffer));
    }
    return snapshot_check(t, s);
}

static status write_whole(task *t, collection *c, const char *path) {
    moment m = {c, path, NULL, 0};
    TRY(writer_run(t, &c->writer, copy_database, &m));
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) {
        return fail_with_errno(t, errno, "write the snapshot");
    }
    status result = append_segments(t, file, m.snapshot);
    close(file);
    return result;
}

static void abandon(void *db) {
    database_abandon(db);
}

/* The shards' rows are gathered into a draft of this node's own, which is then written out. */
static status write_gathered(task *t, collection *c, const char *path) {
    moment m = {.collection = c};
    database *db = NULL;
    collection *whole = NULL;
    copy_source from;
    TRY(archive_draft(t, &(archive_owner){.folder = c->host->options.folder}, &m.path));
    TRY(writer_run(t, &c->writer, copy_database, &m));
    TRY(database_open(t, m.path, STORED_COLLECTION, COLLECTION_FORMAT, &db));
    TRY(task_defer(t, abandon, db));
    TRY(copy_source_of(t, m.snapshot, db, m.version, &from));
    const runtime *own = t->runtime;
    runtime local;
    t->runtime = runtime_for_local(own, &local);
    status result = copy_to_draft(t, c->host, c->name, &from, &whole);
    if (result == STATUS_OK) {
        result = write_whole(t, whole, path);
    }
    t->runtime = own;
    return result;
}

status backup_write(task *t, collection *c, const char *path) {
    return (layout_is_sharded(c->layout) ? write_gathered : write_whole)(t, c, path);
}

static status export_segment(task *t, const segment *s, const file_taker *to) {
    TRY(mapped_file_check_afresh(t, s->file));
    return to->take_segment(t, to->context, s->name, (span){s->file->data, s->file->size});
}

status collection_export(task *t, collection *c, const file_taker *to) {
    moment m = {.collection = c};
    TRY(archive_draft(t, &(archive_owner){.folder = c->host->options.folder}, &m.path));
    TRY(writer_run(t, &c->writer, copy_database, &m));
    TRY(to->take_database(t, to->context, m.path));
    const manifest *segments = m.snapshot->generation->sealed.manifest;
    for (size_t i = 0; i < segments->count; i++) {
        TRY(export_segment(t, segments->entries[i]->segment, to));
    }
    return snapshot_check(t, m.snapshot);
}

typedef struct {
    const char *path;
    size_t end; /* of what has been read */
} backup_reader;

static status find_next_segment(task *t, void *context, segment_file wanted, size_t slack,
                                mapped_file **out, char **path) {
    backup_reader *reader = context;
    size_t start = round_up(reader->end, ALIGNMENT);
    *path = NULL;
    TRY(mapped_file_open_part(t, reader->path, start, wanted.size, slack, out));
    reader->end = start + wanted.size;
    return STATUS_OK;
}

static void close_unchanged(void *object) {
    contents *c = object;
    database_abandon(c->db);
    c->db = NULL;
    contents_close(c);
}

static void release_snapshot(void *s) {
    snapshot_release(s);
}

status backup_read(task *t, collection_host *host, const char *name, const char *path, database *db,
                   collection **out) {
    backup_reader segments = {path, 0};
    status sized = database_content_bytes(t, db, &segments.end);
    if (sized != STATUS_OK) {
        database_abandon(db);
        return sized;
    }
    contents *foreign = NULL;
    snapshot *s = NULL;
    copy_source from;
    TRY(contents_open(t, &host->options, name, db, &(segment_source){find_next_segment, &segments},
                      &foreign));
    TRY(task_defer(t, close_unchanged, foreign));
    TRY(contents_snapshot(t, foreign, &s));
    TRY(task_defer(t, release_snapshot, s));
    TRY(copy_source_of(t, s, foreign->db, foreign->version, &from));
    return copy_to_draft(t, host, name, &from, out);
}
