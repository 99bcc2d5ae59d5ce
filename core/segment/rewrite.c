#include "core/segment/rewrite.h"

#include "core/base/bitmap.h"
#include "core/segment/segment_writer.h"

enum { STEP_BYTES = 1 << 20, MOST_STEP_ROWS = 4096, SLOTS_BETWEEN_CHECKS = 4096 };

/* The stretch's rows of one vector. */
typedef struct {
    size_t first, end;
    uint32_t *live_before; /* each word of the bitmap, from `first` */
    uint32_t *owners;      /* of each live row, among the new slots; NO_SLOT until one is met */
} row_stretch;

typedef struct {
    const rewrite_source *from;
    generation *generation;
    segment_writer *writer;
    row_stretch *vectors;
    row_link *links;
} rewriting;

static status plan_rows(task *t, const rewriting *w, size_t field) {
    const generation *g = w->generation;
    const size_t *first_rows = g->sealed.vectors[field].first_rows;
    row_stretch *v = &w->vectors[field];
    v->first = first_rows[w->from->first_entry];
    v->end = w->from->end_entry > g->sealed.manifest->count
                 ? w->from->snapshot->vectors[field].rows.total
                 : first_rows[w->from->end_entry];
    size_t words = bitmap_words(v->end - v->first);
    uint32_t live = 0;
    TRY(TASK_RESERVE(t, v->live_before, words));
    for (size_t word = 0; word < words; word++) {
        v->live_before[word] = live;
        live += (uint32_t)__builtin_popcountll(w->from->live.rows[field][v->first / 64 + word]);
    }
    TRY(TASK_RESERVE(t, v->owners, live));
    memset(v->owners, 0xff, live * sizeof *v->owners);
    return STATUS_OK;
}

/* A point that was edited joins its row again, once both are in one segment. */
static row_link link_to(const rewriting *w, size_t field, uint32_t row) {
    const row_stretch *v = &w->vectors[field];
    const uint64_t *live = w->from->live.rows[field];
    if (row == NO_ROW || !bitmap_get(live, row)) {
        return NO_LINK;
    }
    if (row < v->first || row >= v->end) {
        return LINK_BY_ORDINAL | generation_ordinal(w->generation, field, row);
    }
    uint64_t earlier = live[row / 64] & ((UINT64_C(1) << (row % 64)) - 1);
    size_t rank = v->live_before[(row - v->first) / 64] + (size_t)__builtin_popcountll(earlier);
    v->owners[rank] = (uint32_t)segment_writer_slots(w->writer);
    return rank;
}

static status copy_points(task *t, const rewriting *w) {
    const generation *g = w->generation;
    const rewrite_source *from = w->from;
    size_t end = from->end_entry > g->sealed.manifest->count
                     ? snapshot_slot_count(from->snapshot)
                     : g->sealed.first_slots[from->end_entry];
    for (size_t slot = g->sealed.first_slots[from->first_entry];
         (slot = bitmap_next(from->live.slots, end, slot)) < end; slot++) {
        TRY(segment_writer_slots(w->writer) % SLOTS_BETWEEN_CHECKS ? STATUS_OK : task_check(t));
        for (size_t field = 0; field < g->layout->count; field++) {
            w->links[field] = link_to(w, field, generation_row(g, field, (uint32_t)slot));
        }
        TRY(segment_add_point(t, w->writer, generation_point(g, (uint32_t)slot), w->links));
    }
    return STATUS_OK;
}

static status add_stub(task *t, const rewriting *w, size_t field, size_t row, uint32_t *owner) {
    const sealed *segments = &w->generation->sealed;
    if (row >= sealed_row_count(segments, field)) {
        return fail(t, STATUS_DAMAGED, "the log is damaged: it has a row that no point names");
    }
    place home = sealed_home_of_row(segments, field, row);
    *owner = (uint32_t)segment_writer_slots(w->writer);
    return segment_add_stub(
        t, w->writer, segment_id(segments->manifest->entries[home.entry]->segment, home.index));
}

/* Rows are read a step at a time and thinned in place, since a kind may read in blocks. */
static status copy_rows(task *t, const rewriting *w, size_t field) {
    const vector_view *view = snapshot_field_at(w->from->snapshot, field)->view;
    const uint64_t *live = w->from->live.rows[field];
    const row_stretch *v = &w->vectors[field];
    size_t bytes = row_bytes(&w->generation->layout->specs[field]);
    size_t step =
        min_size(min_size(divide_up(STEP_BYTES, bytes), MOST_STEP_ROWS), v->end - v->first);
    size_t last = min_size(v->end, view->rows);
    char *cells = NULL;
    uint64_t *ordinals = NULL;
    TRY(TASK_RESERVE(t, cells, step * bytes));
    TRY(TASK_RESERVE(t, ordinals, step));
    uint32_t *owners = v->owners;
    for (size_t first = v->first; (first = bitmap_next(live, last, first)) < last; first += step) {
        size_t end = min_size(first + step, last);
        size_t count = 0;
        TRY(task_check(t));
        view->kind->read(view, first, end - first, cells);
        for (size_t row = first; (row = bitmap_next(live, end, row)) < end; row++, count++) {
            if (count != row - first) {
                memcpy(cells + count * bytes, cells + (row - first) * bytes, bytes);
            }
            ordinals[count] = generation_ordinal(w->generation, field, (uint32_t)row);
            TRY(owners[count] == NO_SLOT ? add_stub(t, w, field, row, &owners[count]) : STATUS_OK);
        }
        TRY(segment_add_rows(t, w->writer, field, (row_run){count, cells, ordinals, owners}));
        owners += count;
    }
    return STATUS_OK;
}

static status rewrite(task *t, const char *folder, rewriting *w, segment **out, size_t *points) {
    generation *g = w->generation;
    const manifest *m = g->sealed.manifest;
    size_t fields = g->layout->count;
    const vector_part **neighbours = NULL;
    TRY(sealed_neighbours(t, &g->sealed, w->from->first_entry + 1, &neighbours));
    TRY(segment_writer_create(t, folder, g->layout, neighbours, &w->writer));
    TRY(TASK_RESERVE(t, w->vectors, fields));
    TRY(TASK_RESERVE(t, w->links, fields));
    /* A new checksum must never vouch for bytes that have gone bad. */
    for (size_t i = w->from->first_entry; i < min_size(w->from->end_entry, m->count); i++) {
        TRY(mapped_file_check_afresh(t, m->entries[i]->segment->file));
    }
    for (size_t field = 0; field < fields; field++) {
        TRY(plan_rows(t, w, field));
    }
    TRY(copy_points(t, w));
    *points = segment_writer_slots(w->writer);
    for (size_t field = 0; field < fields; field++) {
        task_mark mark = task_take_mark(t);
        TRY(copy_rows(t, w, field));
        task_rewind(t, mark);
    }
    TRY(snapshot_check(t, w->from->snapshot));
    return segment_writer_finish(t, w->writer, out);
}

status rewrite_segment(task *t, const char *folder, const rewrite_source *from, segment **out,
                       size_t *points) {
    task_mark mark = task_take_mark(t);
    status result = rewrite(t, folder, &(rewriting){from, .generation = from->snapshot->generation},
                            out, points);
    task_rewind(t, mark);
    return result;
}
