#include "core/base/bitmap.h"
#include "core/query/operators.h"

/* The list is no longer than the request, so it does not count towards max-results. */
static status find_ids(task *t, const snapshot *s, const ids_source *source, point_list *out) {
    uint64_t *seen = NULL;
    *out = (point_list){0};
    TRY(TASK_RESERVE(t, out->points, source->count));
    task_mark mark = task_take_mark(t);
    TRY(TASK_NEW(t, seen, bitmap_words(snapshot_slot_count(s))));
    for (size_t i = 0; i < source->count; i++) {
        uint32_t slot = snapshot_find(s, source->ids[i]);
        if (slot != NO_SLOT && !bitmap_get(seen, slot)) {
            bitmap_set(seen, slot);
            out->points[out->count++] = (scored_point){slot, 1};
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status run_ids(task *t, query_context *run, const query_node *const *nodes, size_t count,
               point_list *out) {
    for (size_t i = 0; i < count; i++) {
        TRY(find_ids(t, run->snapshot, &nodes[i]->ids, &out[i]));
    }
    return STATUS_OK;
}
