#include "core/collection/staging.h"

#include "core/base/bitmap.h"
#include "core/collection/bulk_delete.h"
#include "core/payload/payload.h"
#include "core/segment/apply.h"

typedef struct {
    const edit *edits;
    size_t count;
    write_job *job;
    generation *generation;
    record_builder builder;
    uint32_t *rows;
    bool is_bulk_delete; /* so nothing was staged */
} editing;

typedef struct {
    uint32_t *slots;
    size_t count;
} slot_list;

void record_add_point(record_builder *b, const point_input *p, change_kind kind, uint64_t version,
                      uint32_t *rows) {
    for (size_t i = 0; i < b->layout->count; i++) {
        const void *cells = p->vectors ? p->vectors[i] : NULL;
        if (cells) {
            record_add_row(b, i, cells);
        }
        rows[i] = cells ? ROW_NEXT : kind == CHANGE_PUT ? ROW_ABSENT : ROW_KEPT;
    }
    record_add_change(b, &(change){kind, p->id, version, p->payload, rows});
}

static status flush(task *t, editing *e) {
    record r;
    TRY(task_check(t));
    TRY(record_builder_take(t, &e->builder, &r));
    return r.changes.size > 0 ? writer_apply(t, e->job, r) : STATUS_OK;
}

static status flush_if_full(task *t, editing *e) {
    return record_builder_bytes(&e->builder) < RECORD_BYTES ? STATUS_OK : flush(t, e);
}

static uint32_t find(const editing *e, point_id id) {
    return generation_find(e->generation, &e->generation->counts, id);
}

/* A snapshot with everything staged so far, until the task rewinds. */
static status staged_snapshot(task *t, const editing *e, const snapshot **out) {
    const writer *w = e->job->writer;
    generation *g = e->generation;
    if (snapshot_slot_count(w->current) == g->counts.slots.total) {
        *out = w->current;
        return STATUS_OK;
    }
    snapshot *staged = NULL;
    TRY(contents_snapshot(t, w->contents, &staged));
    g->filtered_slots = max_size(g->filtered_slots, g->counts.slots.total);
    *out = staged;
    return snapshot_defer_release(t, staged);
}

static status list_passing(task *t, editing *e, const filter *f, buffer *slots) {
    const snapshot *s = NULL;
    const uint64_t *bits = NULL;
    size_t count = 0;
    TRY(staged_snapshot(t, e, &s));
    TRY(filter_slots(t, s, f, &bits, &count));
    if (e->count == 1 && e->edits->kind == EDIT_DELETE && !e->job->is_proposed &&
        is_bulk_delete(e->generation, count)) {
        e->is_bulk_delete = true;
        return STATUS_OK;
    }
    size_t total = snapshot_slot_count(s);
    for (size_t at = bitmap_next(bits, total, 0); at < total;
         at = bitmap_next(bits, total, at + 1)) {
        buffer_append(slots, &(uint32_t){(uint32_t)at}, sizeof(uint32_t));
    }
    return buffer_status(t, slots);
}

static status keep_passing(task *t, const editing *e, const filter *f, slot_list *list) {
    const snapshot *s = NULL;
    task_mark mark = task_take_mark(t);
    status result = staged_snapshot(t, e, &s);
    if (result == STATUS_OK) {
        result = filter_keep(t, s, f, list->slots, &list->count);
    }
    task_rewind(t, mark);
    return result;
}

static status select_by_filter(task *t, editing *e, const filter *f, slot_list *out) {
    buffer *slots = NULL;
    TRY(buffer_create(t, &slots));
    task_mark mark = task_take_mark(t);
    status result = list_passing(t, e, f, slots);
    task_rewind(t, mark);
    *out = (slot_list){(uint32_t *)slots->data, slots->size / sizeof(uint32_t)};
    return result;
}

static status select_targets(task *t, editing *e, const edit *d, slot_list *out) {
    if (d->filter && !d->ids) {
        return select_by_filter(t, e, d->filter, out);
    }
    *out = (slot_list){0};
    TRY(TASK_RESERVE(t, out->slots, d->id_count));
    for (size_t i = 0; i < d->id_count; i++) {
        uint32_t slot = find(e, d->ids[i]);
        if (slot != NO_SLOT) {
            out->slots[out->count++] = slot;
        } else if (d->kind != EDIT_DELETE) {
            return fail_missing_point(t, d->ids[i]);
        }
    }
    return d->filter ? keep_passing(t, e, d->filter, out) : STATUS_OK;
}

/* Decides for every point before any is written, so that a point given twice is judged once. */
static status choose_points(task *t, const editing *e, const edit *d, bool *is_skipped) {
    slot_list passing = {0};
    uint32_t *slots = NULL;
    TRY(TASK_RESERVE(t, slots, d->point_count));
    TRY(TASK_RESERVE(t, passing.slots, d->point_count));
    for (size_t i = 0; i < d->point_count; i++) {
        slots[i] = find(e, d->points[i].id);
        if (slots[i] != NO_SLOT) {
            passing.slots[passing.count++] = slots[i];
        }
    }
    if (d->filter) {
        TRY(keep_passing(t, e, d->filter, &passing));
    }
    size_t next = 0;
    for (size_t i = 0; i < d->point_count; i++) {
        bool passes = next < passing.count && passing.slots[next] == slots[i];
        next += passes;
        is_skipped[i] = slots[i] == NO_SLOT ? d->mode == UPSERT_UPDATE_ONLY
                                            : d->mode == UPSERT_INSERT_ONLY || !passes;
    }
    return STATUS_OK;
}

static status write_points(task *t, editing *e, const edit *d) {
    bool *is_skipped = NULL;
    TRY(TASK_NEW(t, is_skipped, d->point_count));
    if (d->filter || d->mode != UPSERT_ALWAYS) {
        TRY(choose_points(t, e, d, is_skipped));
    }
    for (size_t i = 0; i < d->point_count; i++) {
        const point_input *p = &d->points[i];
        change_kind update = p->payload.size ? CHANGE_REPLACE : CHANGE_KEEP;
        if (!is_skipped[i]) {
            record_add_point(&e->builder, p, d->kind == EDIT_UPSERT ? CHANGE_PUT : update, 0,
                             e->rows);
            TRY(flush_if_full(t, e));
        }
    }
    return STATUS_OK;
}

static status choose_rows(task *t, editing *e, const edit *d) {
    for (size_t i = 0; i < e->builder.layout->count; i++) {
        e->rows[i] = d->kind == EDIT_DELETE ? ROW_ABSENT : ROW_KEPT;
    }
    for (size_t i = 0; d->kind == EDIT_DELETE_VECTORS && i < d->name_count; i++) {
        const vector_field *field = NULL;
        TRY(snapshot_field(t, e->job->writer->current, d->names[i], &field));
        e->rows[field->index] = ROW_ABSENT;
    }
    return STATUS_OK;
}

static status change_target(task *t, editing *e, const edit *d, point target) {
    span before = target.payload;
    change c = {.kind = CHANGE_REPLACE, .id = target.id, .rows = e->rows};
    task_mark mark = task_take_mark(t);
    if (d->kind == EDIT_SET_PAYLOAD) {
        TRY(payload_set(t, before, d->payload, d->key, &c.payload));
    } else if (d->kind == EDIT_DELETE_PAYLOAD) {
        TRY(payload_selected(t, d->selector, before, &c.payload));
    } else if (d->kind == EDIT_OVERWRITE_PAYLOAD) {
        c.payload = d->payload;
    } else {
        c.kind = d->kind == EDIT_DELETE ? CHANGE_DELETE : CHANGE_KEEP;
    }
    record_add_change(&e->builder, &c);
    task_rewind(t, mark);
    return flush_if_full(t, e);
}

static status write_targets(task *t, editing *e, const edit *d) {
    slot_list targets;
    TRY(choose_rows(t, e, d));
    TRY(select_targets(t, e, d, &targets));
    for (size_t i = 0; i < targets.count; i++) {
        TRY(change_target(t, e, d, generation_point(e->generation, targets.slots[i])));
    }
    return STATUS_OK;
}

static status stage_edits(task *t, write_job *job) {
    editing *e = job->context;
    e->job = job;
    e->generation = job->writer->contents->generation;
    record_builder_clear(&e->builder);
    for (const edit *d = e->edits; d < e->edits + e->count; d++) {
        bool has_points = d->kind == EDIT_UPSERT || d->kind == EDIT_UPDATE_VECTORS;
        TRY(has_points ? write_points(t, e, d) : write_targets(t, e, d));
        TRY(flush(t, e));
    }
    return STATUS_OK;
}

static status submit(task *t, writer *w, const layout *l, editing *e, write_job *job) {
    TRY(record_builder_start(t, l, &e->builder));
    TRY(TASK_RESERVE(t, e->rows, l->count));
    return writer_submit(t, w, job);
}

status submit_edits(task *t, writer *w, const layout *l, const edit *edits, size_t count,
                    uint64_t *version) {
    editing e = {.edits = edits, .count = count};
    write_job job = {.stage = stage_edits, .context = &e};
    for (size_t i = 0; i < count; i++) {
        job.may_be_slow |= edits[i].filter != NULL;
    }
    task_mark mark = task_take_mark(t);
    status result = submit(t, w, l, &e, &job);
    task_rewind(t, mark);
    if (result == STATUS_OK && e.is_bulk_delete) {
        result = bulk_delete(t, w, edits->filter, &job.version);
    }
    if (version) {
        *version = job.version;
    }
    return result;
}
