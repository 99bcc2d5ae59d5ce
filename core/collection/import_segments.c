#include "core/collection/import_segments.h"

#include "core/segment/apply.h"
#include "core/segment/id_cursor.h"
#include "core/segment/segment_writer.h"

/* Its size is not known ahead, so each segment is a sixth of all there is by then. With larger
 * ones, merging the last could take the disk past twice the live data. */
enum { LEAST_SEGMENT_BYTES = 8 << 20, GROWTH = 6, IDS_BETWEEN_CHECKS = 4096 };

struct import_segments {
    layout *layout;
    bool merges;
    segment_writer *writer;
    buffer done;  /* segment pointers */
    size_t bytes; /* of those, and of the collection's own */
    size_t step;  /* a segment of a multiple of so many slots leaves no gap */
    row_link *links;
    uint32_t *rows;
    /* For each vector, the rows of a record that are next, and their owners. */
    const char **cells;
    buffer *owners, ordinals;
};

static segment **done_segments(const import_segments *s, size_t *count) {
    *count = s->done.size / sizeof(segment *);
    return (segment **)s->done.data;
}

static void destroy(void *object) {
    import_segments *s = object;
    size_t count = 0;
    for (segment **done = done_segments(s, &count); count > 0;) {
        segment_release(done[--count]);
    }
    for (size_t field = 0; field < s->layout->count; field++) {
        buffer_free(&s->owners[field]);
    }
    buffer_free(&s->done);
    buffer_free(&s->ordinals);
}

status import_segments_create(task *t, const snapshot *beside, bool merges, import_segments **out) {
    const generation *g = beside->generation;
    size_t fields = g->layout->count;
    import_segments *s = NULL;
    const vector_part **neighbours = NULL;
    TRY(TASK_NEW(t, s, 1));
    *s = (import_segments){g->layout, merges, .bytes = g->sealed.bytes - g->sealed.dead_bytes,
                           .step = 1};
    TRY(TASK_RESERVE(t, s->links, fields));
    TRY(TASK_RESERVE(t, s->rows, fields));
    TRY(TASK_RESERVE(t, s->cells, fields));
    TRY(TASK_NEW(t, s->owners, fields));
    for (const vector_spec *spec = g->layout->specs; spec < g->layout->specs + fields; spec++) {
        s->step = max_size(s->step, vector_kind_of(spec)->part_step(spec));
    }
    TRY(sealed_neighbours(t, &g->sealed, g->sealed.manifest->count, &neighbours));
    TRY(segment_writer_create(t, beside->folder, g->layout, neighbours, &s->writer));
    *out = s;
    return task_defer(t, destroy, s);
}

/* Ordinals count from zero in each segment, until it is shown. */
static status write_rows(task *t, import_segments *s) {
    for (size_t field = 0; field < s->layout->count; field++) {
        size_t count = s->owners[field].size / sizeof(uint32_t);
        uint64_t *ordinals = (uint64_t *)buffer_room(&s->ordinals, count * sizeof *ordinals);
        TRY(buffer_status(t, &s->owners[field]));
        TRY(buffer_status(t, &s->ordinals));
        for (size_t i = 0; i < count; i++) {
            ordinals[i] = segment_writer_rows(s->writer, field) + i;
        }
        TRY(segment_add_rows(
            t, s->writer, field,
            (row_run){count, s->cells[field], ordinals, (const uint32_t *)s->owners[field].data}));
        s->cells[field] += count * row_bytes(&s->layout->specs[field]);
        s->owners[field].size = 0;
    }
    return STATUS_OK;
}

status import_segments_finish(task *t, import_segments *s) {
    segment *done = NULL;
    TRY(buffer_room(&s->done, sizeof(segment *)) ? STATUS_OK : fail_memory(t));
    TRY(segment_writer_finish(t, s->writer, &done));
    if (done) {
        buffer_append(&s->done, &done, sizeof(segment *));
        s->bytes += done->file->size;
    }
    return STATUS_OK;
}

static status cut_if_full(task *t, import_segments *s) {
    TRY(write_rows(t, s));
    bool is_full =
        segment_writer_bytes(s->writer) >= max_size(LEAST_SEGMENT_BYTES, s->bytes / GROWTH) ||
        segment_writer_slots(s->writer) + s->step > segment_most_slots();
    return is_full ? import_segments_finish(t, s) : STATUS_OK;
}

status import_segments_add(task *t, import_segments *s, const record *r) {
    size_t fields = s->layout->count;
    for (size_t field = 0; field < fields; field++) {
        s->cells[field] = r->cells[field].size ? r->cells[field].data : "";
    }
    span changes = r->changes;
    span payloads = r->payloads;
    for (change c = {.rows = s->rows}; record_next_change(&changes, &payloads, fields, &c);) {
        uint32_t slot = (uint32_t)segment_writer_slots(s->writer);
        for (size_t field = 0; field < fields; field++) {
            s->links[field] = NO_LINK;
            if (c.rows[field] == ROW_NEXT) {
                s->links[field] =
                    segment_writer_rows(s->writer, field) + s->owners[field].size / sizeof slot;
                buffer_append(&s->owners[field], &slot, sizeof slot);
            }
        }
        TRY(segment_add_point(t, s->writer, (point){c.id, c.version, c.payload}, s->links));
        TRY((slot + 1) % s->step == 0 ? cut_if_full(t, s) : STATUS_OK);
    }
    return write_rows(t, s);
}

/* The new manifest while the import's ids are gone through, in order. */
typedef struct {
    import_segments *import;
    const sealed *before;
    manifest *next;
    size_t first_entry; /* the import's */
    id_cursor ids;
} showing;

static status add_entries(task *t, showing *w) {
    size_t count = 0;
    segment **done = done_segments(w->import, &count);
    manifest *m = w->next;
    w->first_entry = m->count;
    w->ids = (id_cursor){.count = count, .slot_count = SIZE_MAX};
    TRY(TASK_RESERVE(t, w->ids.runs, count));
    for (size_t i = 0; i < count; i++) {
        TRY(manifest_insert(t, m, m->count, done[i], done[i]->slot_count));
        manifest_entry *e = m->entries[m->count - 1];
        e->version = m->version;
        for (size_t field = 0; field < m->layout->count; field++) {
            e->ordinal_offsets[field] = m->next_ordinals[field];
            m->next_ordinals[field] += done[i]->vectors[field].rows;
        }
        w->ids.runs[i] = id_run_of(done[i], 0);
    }
    id_cursor_start(&w->ids);
    return STATUS_OK;
}

/* A point's newest slot and rows, as places in the new manifest. */
typedef struct {
    place slot;
    place *rows;
} version_of_point;

static const place NOWHERE = {SIZE_MAX, 0};

static bool is_somewhere(place at) {
    return at.entry != NOWHERE.entry;
}

/* The segments before the import's are at the same places in both manifests. */
static void find_before(const showing *w, point_id id, version_of_point *out) {
    uint32_t slot = sealed_find(w->before, id);
    out->slot = slot == NO_SLOT ? NOWHERE : sealed_slot_place(w->before, slot);
    for (size_t field = 0; field < w->next->layout->count; field++) {
        uint32_t row = slot == NO_SLOT ? NO_ROW : sealed_row_of_slot(w->before, field, slot);
        out->rows[field] = row == NO_ROW ? NOWHERE : sealed_row_place(w->before, field, row);
    }
}

/* Puts the import's next slot in the place of the point's, and kills what that replaces. */
static void supersede(showing *w, version_of_point *p) {
    const id_run *run = id_cursor_head(&w->ids);
    manifest_entry **entries = w->next->entries;
    if (is_somewhere(p->slot)) {
        entry_kill_slot(entries[p->slot.entry], p->slot.index);
    }
    p->slot = (place){w->first_entry + (size_t)(run - w->ids.runs), run->slot};
    for (size_t field = 0; field < w->next->layout->count; field++) {
        row_link link = segment_link(run->segment, field, run->slot);
        if (link != NO_LINK || !w->import->merges) {
            if (is_somewhere(p->rows[field])) {
                entry_kill_row(entries[p->rows[field].entry], field, p->rows[field].index);
            }
            p->rows[field] = link == NO_LINK ? NOWHERE : (place){p->slot.entry, link};
        }
    }
    id_cursor_advance(&w->ids);
}

static bool is_next(const showing *w, point_id id) {
    return id_cursor_head(&w->ids) && point_id_compare(id_cursor_head(&w->ids)->id, id) == 0;
}

static point point_at(const showing *w, place slot) {
    return entry_point(w->next->entries[slot.entry], slot.index);
}

static status add_merged_points(task *t, showing *w) {
    segment *done = NULL;
    TRY(segment_writer_finish(t, w->import->writer, &done));
    status result =
        done ? manifest_insert(t, w->next, w->next->count, done, done->slot_count) : STATUS_OK;
    segment_release(done);
    return result;
}

/* The point gets a slot in a further segment, with its merged payload and its rows by ordinal. */
static status merge_point(task *t, showing *w, point_id id, version_of_point *p) {
    TRY(is_somewhere(p->slot) ? STATUS_OK : fail_missing_point(t, id));
    point merged = point_at(w, p->slot);
    while (is_next(w, id)) {
        supersede(w, p);
        point given = point_at(w, p->slot);
        merged.version = given.version;
        TRY(change_payload(t, &(change){.kind = CHANGE_MERGE, .payload = given.payload},
                           merged.payload, &merged.payload));
    }
    entry_kill_slot(w->next->entries[p->slot.entry], p->slot.index);
    for (size_t field = 0; field < w->next->layout->count; field++) {
        place row = p->rows[field];
        const manifest_entry *e = is_somewhere(row) ? w->next->entries[row.entry] : NULL;
        w->import->links[field] =
            e ? LINK_BY_ORDINAL |
                    (e->ordinal_offsets[field] + segment_ordinal(e->segment, field, row.index))
              : NO_LINK;
    }
    TRY(segment_add_point(t, w->import->writer, merged, w->import->links));
    return segment_writer_slots(w->import->writer) < segment_most_slots() ? STATUS_OK
                                                                          : add_merged_points(t, w);
}

static status resolve_ids(task *t, showing *w) {
    version_of_point p;
    TRY(TASK_RESERVE(t, p.rows, w->next->layout->count));
    TRY(add_entries(t, w));
    task_mark mark = task_take_mark(t);
    for (size_t count = 0; id_cursor_head(&w->ids); count++) {
        point_id id = id_cursor_head(&w->ids)->id;
        TRY(count % IDS_BETWEEN_CHECKS ? STATUS_OK : task_check(t));
        find_before(w, id, &p);
        if (w->import->merges) {
            TRY(merge_point(t, w, id, &p));
            task_rewind(t, mark);
        }
        while (is_next(w, id)) {
            supersede(w, &p);
        }
    }
    TRY(add_merged_points(t, w));
    for (size_t i = 0; i < w->next->count; i++) {
        const char *damage = segment_damage(w->next->entries[i]->segment);
        TRY(damage ? fail(t, STATUS_DAMAGED, "a file is damaged: %s", damage) : STATUS_OK);
    }
    manifest_remove_dead(w->next);
    return STATUS_OK;
}

status import_segments_show(task *t, import_segments *s, contents *c, snapshot **out) {
    showing w = {.import = s, .before = &c->generation->sealed};
    TRY(manifest_copy(t, contents_manifest(c), &w.next));
    w.next->version = c->version + 1;
    status result = resolve_ids(t, &w);
    if (result != STATUS_OK) {
        manifest_destroy(w.next);
        return result;
    }
    return contents_replace_manifest(t, c, w.next, out);
}
