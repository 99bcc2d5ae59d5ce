#include "core/collection/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/bitmap.h"
#include "core/store/folder.h"

enum { ALIGNMENT = 64 << 10, STEP_BYTES = 1 << 20, MOST_STEP_ROWS = 1024 };

typedef struct {
    const char *path;
    const snapshot *snapshot;
} moment;

static status copy_database(task *t, writer *w, void *context) {
    moment *m = context;
    TRY(database_copy(t, w->contents->db, m->path));
    return writer_snapshot(t, w, &m->snapshot);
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

status backup_write(task *t, collection *c, const char *path) {
    moment m = {path, NULL};
    TRY(writer_run(t, &c->writer, copy_database, &m));
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) {
        return fail_with_errno(t, errno, "write the snapshot");
    }
    status result = append_segments(t, file, m.snapshot);
    close(file);
    return result;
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

typedef struct {
    row_mask live;
    size_t next_row, step;
    uint32_t *slots;
    char *cells;
} vector_reader;

typedef struct {
    const snapshot *snapshot;
    vector_reader *vectors;
} row_reader;

static status read_step(task *t, const vector_field *field, vector_reader *v, size_t *count) {
    const vector_view *view = field->view;
    size_t bytes = row_bytes(&field->spec);
    size_t first = v->live.bits ? bitmap_next(v->live.bits, view->rows, v->next_row) : v->next_row;
    v->next_row = min_size(first + v->step, view->rows);
    view->kind->read(view, first, v->next_row - first, v->cells);
    for (size_t row = first; row < v->next_row; row++) {
        if (v->live.bits && !bitmap_get(v->live.bits, row)) {
            continue;
        }
        uint32_t slot = snapshot_slot_of_row(field->snapshot, field, (uint32_t)row);
        if (snapshot_row_of_slot(field->snapshot, field, slot) != row) {
            return fail(t, STATUS_DAMAGED, "the file is damaged: it has a row that no point names");
        }
        memmove(v->cells + *count * bytes, v->cells + (row - first) * bytes, bytes);
        v->slots[(*count)++] = slot;
    }
    return STATUS_OK;
}

static status read_rows(task *t, void *context, size_t index, owned_rows *out) {
    const row_reader *reader = context;
    const vector_field *field = snapshot_field_at(reader->snapshot, index);
    vector_reader *v = &reader->vectors[index];
    *out = (owned_rows){0, v->slots, v->cells};
    TRY(read_step(t, field, v, &out->count));
    if (!vector_rows_are_sound(&field->spec, v->cells, out->count)) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: a vector is not finite");
    }
    return STATUS_OK;
}

static status start_reader(task *t, const snapshot *s, row_reader *out) {
    size_t fields = snapshot_field_count(s);
    out->snapshot = s;
    TRY(TASK_NEW(t, out->vectors, fields));
    for (size_t i = 0; i < fields; i++) {
        const vector_field *field = snapshot_field_at(s, i);
        vector_reader *v = &out->vectors[i];
        size_t bytes = row_bytes(&field->spec);
        v->step = min_size(min_size(divide_up(STEP_BYTES / fields, bytes), MOST_STEP_ROWS),
                           field->view->rows);
        TRY(snapshot_live_rows(t, s, field, &v->live));
        TRY(TASK_RESERVE(t, v->slots, v->step));
        TRY(TASK_RESERVE(t, v->cells, v->step * bytes));
    }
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
    row_reader rows;
    TRY(contents_open(t, &host->options, name, db, &(segment_source){find_next_segment, &segments},
                      &foreign));
    TRY(task_defer(t, close_unchanged, foreign));
    TRY(contents_snapshot(t, foreign, &s));
    TRY(task_defer(t, release_snapshot, s));
    TRY(start_reader(t, s, &rows));
    return copy_to_draft(t, host, name,
                         &(copy_source){s, read_rows, &rows, foreign->db, foreign->version}, out);
}
