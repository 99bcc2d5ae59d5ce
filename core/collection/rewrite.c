/* Compaction: a new generation and a new file, made from a snapshot while writes go on. They then
 * catch up by replaying the log, and take the turn only for its last few records and the swap.
 * No import is running, so everything replayed is a RECORD_EDIT, which names points by id alone. */
#include "core/base/bitmap.h"
#include "core/collection/collection_state.h"
#include "core/store/folder.h"

/* Each round is shorter than the last, unless writes outrun it; then they wait for the rest. */
enum { MOST_ROUNDS = 4, FEW_BYTES = 256 << 10 };

typedef struct {
    collection *collection;
    const snapshot *source;
    uint64_t version;         /* the source's */
    uint64_t source_sequence; /* the last record taken from the old file */
    uint32_t **new_rows;      /* for each vector, the new number of each live row */
    record_builder builder;
    generation *generation;
    database *db;
    uint64_t sequence;
    size_t replayed_bytes;
} rewrite;

static void discard(void *object) {
    rewrite *w = object;
    snapshot_release(w->source);
    generation_release(w->generation);
    database_close(w->db);
}

static status add_record(task *t, void *context, const record *r) {
    rewrite *w = context;
    sealed_record sealed;
    task_mark mark = task_take_mark(t);
    TRY(task_check(t));
    TRY(apply_record(t, w->generation, r));
    TRY(record_seal(t, w->generation->layout, r, &sealed));
    TRY(collection_file_append(t, w->db, ++w->sequence, &sealed));
    w->replayed_bytes += sealed.changes.size + sealed.payloads.size + sealed.cells.size;
    task_rewind(t, mark);
    return STATUS_OK;
}

static status flush(task *t, rewrite *w) {
    record r;
    TRY(record_builder_take(t, &w->builder, RECORD_BASE, &r));
    r.version = w->version;
    return add_record(t, w, &r);
}

static status flush_if_full(task *t, rewrite *w) {
    return record_builder_bytes(&w->builder) < RECORD_BYTES ? STATUS_OK : flush(t, w);
}

/* Rows are read a stretch at a time and thinned in place, since a kind may read in blocks. */
static status copy_rows(task *t, rewrite *w, const vector_field *field) {
    const vector_view *view = field->view;
    size_t bytes = row_bytes(&field->spec);
    size_t stretch = min_size(divide_up(RECORD_BYTES / 4, bytes), view->rows);
    row_mask live;
    char *cells = NULL;
    TRY(snapshot_live_rows(t, w->source, field, &live));
    TRY(TASK_RESERVE(t, w->new_rows[field->index], view->rows));
    TRY(TASK_RESERVE(t, cells, stretch * bytes));
    uint32_t kept = 0;
    for (size_t first = 0; first < view->rows; first += stretch) {
        size_t end = min_size(first + stretch, view->rows);
        if (live.bits && bitmap_next(live.bits, end, first) == end) {
            continue;
        }
        view->kind->read(view, first, end - first, cells);
        for (size_t row = first; row < end; row++) {
            if (live.bits && !bitmap_get(live.bits, row)) {
                continue;
            }
            void *room = record_add_rows(&w->builder, field->index, 1);
            if (!room) {
                return fail_memory(t);
            }
            memcpy(room, cells + (row - first) * bytes, bytes);
            w->new_rows[field->index][row] = kept++;
        }
        TRY(flush_if_full(t, w));
    }
    return STATUS_OK;
}

static status copy_points(task *t, rewrite *w) {
    const snapshot *s = w->source;
    const uint64_t *live = NULL;
    uint32_t *rows = NULL;
    TRY(snapshot_live_slots(t, s, &live));
    TRY(TASK_RESERVE(t, rows, snapshot_field_count(s)));
    size_t total = snapshot_slot_count(s);
    for (size_t at = bitmap_next(live, total, 0); at < total;
         at = bitmap_next(live, total, at + 1)) {
        for (size_t i = 0; i < snapshot_field_count(s); i++) {
            uint32_t row = snapshot_row_of_slot(s, snapshot_field_at(s, i), (uint32_t)at);
            rows[i] = row == NO_ROW ? ROW_ABSENT : w->new_rows[i][row];
        }
        point p = snapshot_point(s, (uint32_t)at);
        record_add_change(&w->builder, &(change){CHANGE_PUT, p.id, p.version, p.payload, rows});
        TRY(flush_if_full(t, w));
    }
    return STATUS_OK;
}

static status write_base(task *t, database *db, void *context) {
    (void)db;
    rewrite *w = context;
    size_t field_count = snapshot_field_count(w->source);
    task_mark mark = task_take_mark(t);
    TRY(record_builder_start(t, w->generation->layout, &w->builder));
    TRY(TASK_NEW(t, w->new_rows, field_count));
    for (size_t i = 0; i < field_count; i++) {
        TRY(copy_rows(t, w, snapshot_field_at(w->source, i)));
    }
    TRY(copy_points(t, w));
    /* Even if it is empty, this record carries the version. */
    TRY(flush(t, w));
    task_rewind(t, mark);
    return STATUS_OK;
}

/* Only this thread replaces the collection's file, and a drop stops it first. */
static status catch_up(task *t, database *db, void *context) {
    (void)db;
    rewrite *w = context;
    database *reader = NULL;
    TRY(database_open_reader(t, w->collection->db, &reader));
    w->replayed_bytes = 0;
    status result = collection_file_replay(t, reader, w->generation->layout, &w->source_sequence,
                                           add_record, w);
    database_close(reader);
    return result;
}

static status copy_part(task *t, void *db, size_t part, span bytes) {
    return collection_file_put_part(t, db, part, bytes);
}

/* With the turn. Leaves the old generation in `w`, to be freed without it. */
static status swap(task *t, rewrite *w) {
    collection *c = w->collection;
    const char *path = NULL;
    snapshot *next = NULL;
    TRY(database_transact(t, w->db, catch_up, w));
    TRY(collection_file_read_parts(t, c->db, copy_part, w->db));
    TRY(folder_path_of(t, c->options->folder, STORED_COLLECTION, c->name, &path));
    TRY(snapshot_create(t, w->generation, &c->parts, &next));
    w->source = next;
    TRY(database_install(t, w->db, path, c->db));
    c->db = w->db;
    c->sequence = w->sequence;
    w->db = NULL;
    generation *before = c->generation;
    c->generation = w->generation;
    w->generation = before;
    w->source = turn_publish(c, next);
    return STATUS_OK;
}

static status prepare(task *t, rewrite *w) {
    collection *c = w->collection;
    TRY(generation_create(t, c->layout, &w->generation));
    TRY(collection_file_draft(t, c->options->folder, &w->db));
    TRY(database_transact(t, w->db, write_base, w));
    snapshot_release(w->source);
    w->source = NULL;
    for (size_t round = 0; round < MOST_ROUNDS && w->replayed_bytes > FEW_BYTES; round++) {
        TRY(database_sync(t, w->db));
        TRY(database_transact(t, w->db, catch_up, w));
    }
    return STATUS_OK;
}

status collection_rewrite(task *t, collection *c) {
    rewrite *w = NULL;
    task_mark mark = task_take_mark(t);
    TRY(TASK_NEW(t, w, 1));
    TRY(task_defer(t, discard, w));
    turn_take(c);
    *w = (rewrite){.collection = c,
                   .source = c->current,
                   .version = c->version,
                   .source_sequence = c->sequence};
    snapshot_retain(w->source);
    turn_give_back(c);

    TRY(prepare(t, w));
    turn_take(c);
    status result = swap(t, w);
    turn_give_back(c);
    TRY(result);
    task_rewind(t, mark);

    const snapshot *compacted = NULL;
    if (collection_snapshot(t, c, &compacted) == STATUS_OK) {
        snapshot_warm(t, compacted);
    }
    return STATUS_OK;
}
