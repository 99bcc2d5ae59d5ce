/* Its rows need not fit in memory. A first pass replays the log into a scratch collection whose
 * vectors hold only their row's number. That tells which rows are live, and whose; a second pass
 * reads those. Rows are numbered as the log brings them, leaving out imports that were never shown.
 */
#include "core/collection/format1.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/segment/apply.h"

enum {
    KIND_BASE = 1,  /* written by compaction, before all others; names rows by number */
    KIND_EDIT = 2,  /* takes effect at once */
    KIND_SLICE = 3, /* of an import: its rows take their place at once, but stay hidden */
    KIND_SHOW = 4   /* empty; applies the changes in the slices of its import */
};

/* A row's number as two cells that a float holds exactly, under a distance that is not coded. */
enum { NUMBER_CELLS = 2, HALF_BITS = 16 };

typedef struct {
    uint64_t sequence, kind, version, import;
    size_t first_rows[]; /* for each vector, and then the same after this record */
} old_record;

typedef struct {
    size_t next_record;
    uint32_t *owners; /* for each row, its slot in the scratch collection, or NO_SLOT */
    buffer slots, cells;
} old_vector;

typedef struct {
    database *db;
    layout *layout;
    buffer records; /* old_record, in order */
    size_t *row_counts;
    old_vector *vectors;
    uint64_t version;
    collection *scratch;
    record_builder builder;
    uint32_t *rows;
} old_file;

static status fail_malformed(task *t) {
    return fail(t, STATUS_DAMAGED, "the file is damaged: a record is malformed or out of place");
}

static size_t record_size(const old_file *f) {
    return sizeof(old_record) + 2 * f->layout->count * sizeof(size_t);
}

static size_t record_count(const old_file *f) {
    return f->records.size / record_size(f);
}

static old_record *record_at(const old_file *f, size_t index) {
    return (old_record *)(f->records.data + index * record_size(f));
}

static status verify(task *t, const sql_value *columns) {
    uint64_t header[] = {columns[0].integer, columns[1].integer, columns[2].integer,
                         columns[3].integer};
    uint64_t checksum = 0;
    for (size_t i = 5; i < 8; i++) {
        checksum = stored_checksum(columns[i].bytes, checksum);
    }
    if (stored_checksum((span){(const char *)header, sizeof header}, checksum) !=
        (uint64_t)columns[4].integer) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: record %" PRIu64 " fails its checksum",
                    header[0]);
    }
    return task_check(t);
}

static status list_record(task *t, void *context, const sql_value *columns) {
    old_file *f = context;
    size_t fields = f->layout->count;
    span *cells = NULL;
    task_mark mark = task_take_mark(t);
    TRY(verify(t, columns));
    TRY(record_check_payloads(
        t, f->layout, &(record){.changes = columns[5].bytes, .payloads = columns[6].bytes}));
    TRY(record_unpack_cells(t, f->layout, columns[7].bytes, &cells));
    old_record *r = (old_record *)buffer_room(&f->records, record_size(f));
    TRY(r ? STATUS_OK : fail_memory(t));
    *r = (old_record){columns[0].integer, columns[1].integer, columns[2].integer,
                      columns[3].integer};
    bool is_first = record_count(f) == 0 || record_at(f, record_count(f) - 1)->kind == KIND_BASE;
    TRY(r->kind - KIND_BASE <= KIND_SHOW - KIND_BASE && (r->kind != KIND_BASE || is_first)
            ? STATUS_OK
            : fail_malformed(t));
    for (size_t i = 0; i < fields; i++) {
        r->first_rows[i] = f->row_counts[i];
        f->row_counts[i] += cells[i].size / row_bytes(&f->layout->specs[i]);
        r->first_rows[fields + i] = f->row_counts[i];
        TRY(f->row_counts[i] <= MOST_SLOTS ? STATUS_OK : fail_malformed(t));
    }
    f->records.size += record_size(f);
    f->version = max_size(f->version, r->version);
    task_rewind(t, mark);
    return STATUS_OK;
}

typedef struct {
    old_file *file;
    const old_record *record;
    uint64_t version;
} translation;

static status translate_row(task *t, const translation *from, size_t field, size_t *next,
                            uint32_t *row) {
    size_t end = from->record->first_rows[from->file->layout->count + field];
    if (*row == ROW_ABSENT || *row == ROW_KEPT) {
        return STATUS_OK;
    }
    size_t number = *row == ROW_NEXT ? (*next)++ : *row;
    TRY(number < end && (*row == ROW_NEXT || from->record->kind == KIND_BASE) ? STATUS_OK
                                                                              : fail_malformed(t));
    float *cells = record_add_rows(&from->file->builder, field, 1);
    TRY(cells ? STATUS_OK : fail_memory(t));
    cells[0] = (float)(number >> HALF_BITS);
    cells[1] = (float)(number % (1U << HALF_BITS));
    *row = ROW_NEXT;
    return STATUS_OK;
}

static status stage_translated(task *t, write_job *job) {
    record r;
    TRY(record_builder_take(t, job->context, &r));
    return r.changes.size > 0 ? writer_apply(t, job, r) : STATUS_OK;
}

static status translate(task *t, void *context, const sql_value *columns) {
    const translation *from = context;
    old_file *f = from->file;
    size_t fields = f->layout->count;
    span changes = columns[0].bytes;
    span payloads = columns[1].bytes;
    size_t *next = NULL;
    TRY(TASK_RESERVE(t, next, fields));
    memcpy(next, from->record->first_rows, fields * sizeof *next);
    for (change c = {.rows = f->rows}; changes.size > 0; record_add_change(&f->builder, &c)) {
        TRY(record_next_change(&changes, &payloads, fields, &c) ? STATUS_OK : fail_malformed(t));
        for (size_t field = 0; field < fields; field++) {
            c.rows[field] = c.kind == CHANGE_DELETE ? ROW_ABSENT : c.rows[field];
            TRY(translate_row(t, from, field, &next[field], &c.rows[field]));
        }
        c.version = c.version ? c.version : from->version;
    }
    return writer_submit(t, &f->scratch->writer,
                         &(write_job){.stage = stage_translated, .context = &f->builder});
}

static status replay(task *t, old_file *f, const old_record *r, uint64_t version) {
    task_mark mark = task_take_mark(t);
    TRY(database_query(
        t, f->db,
        SQL("SELECT changes, payloads FROM log WHERE sequence = ?", sql_integer(r->sequence)),
        translate, &(translation){f, r, version}));
    task_rewind(t, mark);
    return upkeep_compact(t, &f->scratch->upkeep, false);
}

static status replay_all(task *t, old_file *f) {
    for (size_t i = 0; i < record_count(f); i++) {
        const old_record *r = record_at(f, i);
        TRY(r->kind == KIND_BASE || r->kind == KIND_EDIT ? replay(t, f, r, r->version) : STATUS_OK);
        for (size_t earlier = 0; r->kind == KIND_SHOW && earlier < i; earlier++) {
            old_record *slice = record_at(f, earlier);
            if (slice->kind == KIND_SLICE && slice->import == r->import) {
                TRY(replay(t, f, slice, r->version));
                slice->kind = KIND_EDIT;
            }
        }
    }
    return STATUS_OK;
}

static status find_owners(task *t, old_file *f, const vector_field *field) {
    size_t count = f->row_counts[field->index];
    uint32_t *owners = NULL;
    row_mask live;
    TRY(TASK_RESERVE(t, owners, count));
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    f->vectors[field->index].owners = memset(owners, 0xff, count * sizeof *owners);
    for (uint32_t row = 0; row < field->view->rows; row++) {
        if (!live.bits || bitmap_get(live.bits, row)) {
            float cells[NUMBER_CELLS];
            field->view->kind->read(field->view, row, 1, cells);
            size_t number = (size_t)cells[0] << HALF_BITS | (size_t)cells[1];
            TRY(number < count && owners[number] == NO_SLOT ? STATUS_OK : fail_malformed(t));
            owners[number] = snapshot_slot_of_row(field->snapshot, field, row);
        }
    }
    return STATUS_OK;
}

typedef struct {
    const old_file *file;
    const old_record *record;
    size_t field;
} row_request;

static status keep_live_rows(task *t, void *context, const sql_value *columns) {
    const row_request *asked = context;
    const layout *l = asked->file->layout;
    old_vector *v = &asked->file->vectors[asked->field];
    size_t bytes = row_bytes(&l->specs[asked->field]);
    size_t first = asked->record->first_rows[asked->field];
    size_t count = asked->record->first_rows[l->count + asked->field] - first;
    span *cells = NULL;
    TRY(record_unpack_cells(t, l, columns[0].bytes, &cells));
    TRY(cells[asked->field].size == count * bytes ? STATUS_OK : fail_malformed(t));
    for (size_t i = 0; i < count; i++) {
        if (v->owners[first + i] != NO_SLOT) {
            buffer_append(&v->slots, &v->owners[first + i], sizeof *v->owners);
            buffer_append(&v->cells, cells[asked->field].data + i * bytes, bytes);
        }
    }
    TRY(buffer_status(t, &v->slots));
    return buffer_status(t, &v->cells);
}

static status read_rows(task *t, void *context, size_t field, owned_rows *out) {
    const old_file *f = context;
    old_vector *v = &f->vectors[field];
    task_mark mark = task_take_mark(t);
    v->slots.size = v->cells.size = 0;
    while (v->slots.size == 0 && v->next_record < record_count(f)) {
        const old_record *r = record_at(f, v->next_record++);
        if (r->first_rows[f->layout->count + field] > r->first_rows[field]) {
            TRY(database_query(
                t, f->db, SQL("SELECT cells FROM log WHERE sequence = ?", sql_integer(r->sequence)),
                keep_live_rows, &(row_request){f, r, field}));
            task_rewind(t, mark);
        }
    }
    *out = (owned_rows){v->slots.size / sizeof(uint32_t), (const uint32_t *)v->slots.data,
                        v->cells.data};
    return STATUS_OK;
}

static void free_file(void *object) {
    old_file *f = object;
    for (size_t i = 0; f->vectors && i < f->layout->count; i++) {
        buffer_free(&f->vectors[i].slots);
        buffer_free(&f->vectors[i].cells);
    }
    buffer_free(&f->records);
    layout_release(f->layout);
}

static status start_scratch(task *t, collection_host *host, const char *name, old_file *f) {
    size_t fields = f->layout->count;
    vector_spec *specs = NULL;
    span bytes;
    TRY(TASK_RESERVE(t, specs, fields));
    for (size_t i = 0; i < fields; i++) {
        specs[i] =
            (vector_spec){f->layout->specs[i].name, DISTANCE_MANHATTAN, .size = NUMBER_CELLS};
    }
    TRY(layout_encode(t, specs, fields, &bytes));
    TRY(draft_create(t, host, name, bytes, 0, &f->scratch));
    TRY(TASK_NEW(t, f->row_counts, fields));
    TRY(TASK_NEW(t, f->vectors, fields));
    TRY(TASK_RESERVE(t, f->rows, fields));
    return record_builder_start(t, f->scratch->layout, &f->builder);
}

static status read_points(task *t, collection_host *host, const char *name, old_file *f,
                          const snapshot **out) {
    TRY(start_scratch(t, host, name, f));
    TRY(database_query(
        t, f->db,
        SQL("SELECT sequence, kind, version, import, checksum, changes, payloads, cells FROM log"
            " WHERE kind != ? OR import IN (SELECT import FROM log WHERE kind = ?)"
            " ORDER BY sequence",
            sql_integer(KIND_SLICE), sql_integer(KIND_SHOW)),
        list_record, f));
    TRY(replay_all(t, f));
    TRY(collection_snapshot(t, f->scratch, out));
    for (size_t i = 0; i < f->layout->count; i++) {
        TRY(find_owners(t, f, snapshot_field_at(*out, i)));
    }
    return STATUS_OK;
}

status format1_read(task *t, collection_host *host, const char *name, database *db,
                    collection **out) {
    old_file *f = NULL;
    span bytes;
    const snapshot *points = NULL;
    TRY(TASK_NEW(t, f, 1));
    f->db = db;
    TRY(task_defer(t, free_file, f));
    TRY(layout_bytes_of(t, db, &bytes));
    TRY(layout_decode(t, bytes, &f->layout));
    const runtime *own = t->runtime;
    runtime local;
    t->runtime = runtime_for_local(own, &local);
    status result = read_points(t, host, name, f, &points);
    t->runtime = own;
    TRY(result == STATUS_NOT_FOUND ? fail_within(t, STATUS_DAMAGED, "the file is damaged")
                                   : result);
    return copy_to_draft(t, host, name, &(copy_source){points, read_rows, f, db, f->version}, out);
}
