#include "core/query/operators.h"

static status list_by_id(task *t, const snapshot *s, const id_order_source *source,
                         point_list *out) {
    id_range range = {.first = source->first};
    size_t passing = snapshot_point_count(s);
    if (source->filter) {
        TRY(filter_slots(t, s, source->filter, &range.allowed, &passing));
    }
    range.limit = min_size(source->limit, passing);
    uint32_t *slots = NULL;
    TRY(snapshot_slots_by_id(t, s, &range, &slots, &out->count));
    TRY(TASK_RESERVE(t, out->points, out->count));
    for (size_t i = 0; i < out->count; i++) {
        out->points[i] = (scored_point){slots[i], 1};
    }
    return STATUS_OK;
}

status run_id_order(task *t, query_context *run, const query_node *const *nodes, size_t count,
                    point_list *out) {
    for (size_t i = 0; i < count; i++) {
        const id_order_source *source = &nodes[i]->id_order;
        if (!source->is_scroll) {
            TRY(query_hold(t, run, min_size(source->limit, snapshot_point_count(run->snapshot))));
        }
        TRY(list_by_id(t, run->snapshot, source, &out[i]));
    }
    return STATUS_OK;
}
