#include "core/base/bitmap.h"
#include "core/query/operators.h"

/* The list is no longer than the request, so it does not count towards max-results. */
status run_ids(task *t, query_context *run, const query_node *node, const ranking *inputs,
               ranking *out) {
    (void)inputs;
    uint64_t *seen = NULL;
    TRY(TASK_RESERVE(t, out->list.points, node->ids.count));
    TRY(TASK_NEW(t, seen, bitmap_words(snapshot_slot_count(run->snapshot))));
    for (size_t i = 0; i < node->ids.count; i++) {
        uint32_t slot = snapshot_find(run->snapshot, node->ids.ids[i]);
        if (slot != NO_SLOT && !bitmap_get(seen, slot)) {
            bitmap_set(seen, slot);
            out->list.points[out->list.count++] = (scored_point){slot, 1};
        }
    }
    return STATUS_OK;
}
