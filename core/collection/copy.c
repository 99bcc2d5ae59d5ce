/* Each vector's rows must keep their order, which breaks ties. Points go in the order of the first
 * vector, each with those of its other rows that come next in theirs. The rest are merged in after.
 */
#include "core/collection/copy.h"

#include "core/base/bitmap.h"

typedef struct {
    const copy_source *from;
    const layout *layout;
    size_t fields;
    owned_rows *next; /* for each vector */
    const void **vectors;
    import *import;
} copying;

status draft_create(task *t, collection_host *host, const char *name, span layout_bytes,
                    uint64_t version, collection **out) {
    if (t->runtime->replicator) {
        return t->runtime->replicator->open_draft(t, name, layout_bytes, version, out);
    }
    contents *empty = NULL;
    TRY(contents_draft(t, &host->options, name, layout_bytes, &empty));
    empty->version = version;
    TRY(collection_create(t, host, name, empty, out));
    return task_defer(t, collection_release, *out);
}

static status keep_layout(task *t, void *context, size_t part, span bytes) {
    if (part == PART_LAYOUT) {
        buffer_append(context, bytes.data, bytes.size);
        buffer_append(context, "", 1);
    }
    return buffer_status(t, context);
}

status layout_bytes_of(task *t, database *db, span *out) {
    buffer *bytes = NULL;
    TRY(buffer_create(t, &bytes));
    TRY(collection_file_read_parts(t, db, keep_layout, bytes));
    if (bytes->size == 0) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: it has no list of vectors");
    }
    *out = (span){bytes->data, bytes->size - 1};
    return STATUS_OK;
}

static status refill(task *t, const copying *c, size_t field) {
    owned_rows *rows = &c->next[field];
    if (rows->count > 0) {
        return STATUS_OK;
    }
    TRY(task_check(t));
    return c->from->read_rows(t, c->from->context, field, rows);
}

/* With the rows that come next for it. A later pass gives no payload, and so keeps the first's. */
static status add_point(task *t, const copying *c, uint32_t slot, bool is_first_pass) {
    point p = snapshot_point(c->from->points, slot);
    for (size_t field = 0; field < c->fields; field++) {
        const owned_rows *rows = &c->next[field];
        c->vectors[field] = rows->count > 0 && rows->slots[0] == slot ? rows->cells : NULL;
    }
    point_input input = {p.id, is_first_pass ? p.payload : (span){0}, c->vectors};
    TRY(import_add_copy(t, c->import, &input, p.version));
    for (size_t field = 0; field < c->fields; field++) {
        owned_rows *rows = &c->next[field];
        if (c->vectors[field]) {
            size_t bytes = row_bytes(&c->layout->specs[field]);
            *rows = (owned_rows){rows->count - 1, rows->slots + 1, rows->cells + bytes};
            TRY(refill(t, c, field));
        }
    }
    return STATUS_OK;
}

static status add_rows(task *t, const copying *c, size_t field, bool is_first_pass) {
    while (c->next[field].count > 0) {
        TRY(add_point(t, c, c->next[field].slots[0], is_first_pass));
    }
    return STATUS_OK;
}

static status add_all_points(task *t, const copying *c) {
    const snapshot *s = c->from->points;
    const uint64_t *live = NULL;
    TRY(c->fields > 0 ? add_rows(t, c, 0, true) : STATUS_OK);
    TRY(snapshot_live_slots(t, s, &live));
    size_t slots = snapshot_slot_count(s);
    for (size_t slot = 0; (slot = bitmap_next(live, slots, slot)) < slots; slot++) {
        if (c->fields == 0 ||
            snapshot_row_of_slot(s, snapshot_field_at(s, 0), (uint32_t)slot) == NO_ROW) {
            TRY(add_point(t, c, (uint32_t)slot, true));
        }
    }
    return STATUS_OK;
}

static status copy_points(task *t, copying *c, collection *draft) {
    for (size_t field = 0; field < c->fields; field++) {
        TRY(refill(t, c, field));
    }
    TRY(import_begin(t, draft, IMPORT_REPLACE, &c->import));
    TRY(add_all_points(t, c));
    TRY(import_commit(t, c->import));
    TRY(import_begin(t, draft, IMPORT_MERGE, &c->import));
    for (size_t field = 1; field < c->fields; field++) {
        TRY(add_rows(t, c, field, false));
    }
    return import_commit(t, c->import);
}

static status check_counts(task *t, const snapshot *from, collection *draft) {
    const snapshot *to = NULL;
    TRY(collection_local_snapshot(t, draft, &to));
    TRY(snapshot_check(t, from));
    bool is_same = snapshot_point_count(to) == snapshot_point_count(from);
    for (size_t i = 0; i < snapshot_field_count(to); i++) {
        is_same &= snapshot_field_at(to, i)->live_rows == snapshot_field_at(from, i)->live_rows;
    }
    return is_same
               ? STATUS_OK
               : fail(t, STATUS_DAMAGED, "the file is damaged: its points and rows do not agree");
}

static status copy_part(task *t, void *draft, size_t part, span bytes) {
    return part_is_copied(part) ? collection_put_part(t, draft, part, bytes) : STATUS_OK;
}

static status fill(task *t, const copy_source *from, collection *draft) {
    copying c = {from, draft->layout->whole, .fields = draft->layout->whole->count};
    TRY(TASK_NEW(t, c.next, c.fields));
    TRY(TASK_NEW(t, c.vectors, c.fields));
    TRY(copy_points(t, &c, draft));
    TRY(check_counts(t, from->points, draft));
    return collection_file_read_parts(t, from->db, copy_part, draft);
}

status copy_to_draft(task *t, collection_host *host, const char *name, const copy_source *from,
                     collection **out) {
    span layout_bytes;
    TRY(layout_bytes_of(t, from->db, &layout_bytes));
    layout_bytes = layout_whole_bytes(from->points->generation->layout, layout_bytes);
    TRY(draft_create(t, host, name, layout_bytes, from->version, out));
    const runtime *own = t->runtime;
    runtime lenient;
    t->runtime = runtime_for_stored(own, &lenient);
    task_mark mark = task_take_mark(t);
    status result = fill(t, from, *out);
    task_rewind(t, mark);
    t->runtime = own;
    bool is_refused = result == STATUS_INVALID || result == STATUS_NOT_FOUND;
    return is_refused ? fail_within(t, STATUS_DAMAGED, "the file is damaged") : result;
}
