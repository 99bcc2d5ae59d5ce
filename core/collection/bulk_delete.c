#include "core/collection/bulk_delete.h"

#include "core/base/bitmap.h"
#include "core/collection/compaction.h"

enum { DELETION_BYTES = 64, POINTS_BETWEEN_CHECKS = 4096 };

bool is_bulk_delete(const generation *g, size_t points) {
    return points >= tail_limit(g) / DELETION_BYTES;
}

static void kill_point(const sealed *segments, size_t slot, manifest *next) {
    place at = sealed_slot_place(segments, slot);
    entry_kill_slot(next->entries[at.entry], at.index);
    for (size_t field = 0; field < next->layout->count; field++) {
        uint32_t row = sealed_row_of_slot(segments, field, slot);
        if (row != NO_ROW) {
            at = sealed_row_place(segments, field, row);
            entry_kill_row(next->entries[at.entry], field, at.index);
        }
    }
}

/* The snapshot's tail is empty, and `next` is a copy of its manifest. */
static status kill_passing(task *t, const snapshot *s, const filter *f, manifest *next) {
    const uint64_t *passing = NULL;
    size_t count = 0;
    size_t total = snapshot_slot_count(s);
    TRY(filter_slots(t, s, f, &passing, &count));
    for (size_t slot = 0; (slot = bitmap_next(passing, total, slot)) < total; slot++) {
        TRY(count-- % POINTS_BETWEEN_CHECKS ? STATUS_OK : task_check(t));
        kill_point(&s->generation->sealed, slot, next);
    }
    manifest_remove_dead(next);
    return snapshot_check(t, s);
}

typedef struct {
    const filter *filter;
    uint64_t version;
} deletion;

static status delete_sealed(task *t, writer *w, void *context) {
    deletion *d = context;
    manifest *next = NULL;
    snapshot *after = NULL;
    TRY(writer_seal(t, w));
    TRY(manifest_copy(t, contents_manifest(w->contents), &next));
    d->version = next->version = w->contents->version + 1;
    task_mark mark = task_take_mark(t);
    status result = kill_passing(t, w->current, d->filter, next);
    task_rewind(t, mark);
    if (result != STATUS_OK) {
        manifest_destroy(next);
        return result;
    }
    TRY(contents_replace_manifest(t, w->contents, next, &after));
    writer_publish(w, after);
    return STATUS_OK;
}

status bulk_delete(task *t, writer *w, const filter *f, uint64_t *version) {
    deletion d = {f, 0};
    TRY(writer_run(t, w, delete_sealed, &d));
    *version = d.version;
    return STATUS_OK;
}
