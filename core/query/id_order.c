#include "core/query/operators.h"

status run_id_order(task *t, query_context *run, const query_node *node, const ranking *inputs,
                    ranking *out) {
    (void)inputs;
    id_range range = {.first = node->id_order.first};
    size_t passing = 0;
    TRY(query_choices(t, run, node->filter, node->excluded, &range.allowed, &passing));
    if (passing == snapshot_point_count(run->snapshot)) {
        range.allowed = NULL;
    }
    range.limit = min_size(node->limit, passing);
    TRY(query_hold(t, run, node->id_order.is_scroll ? 0 : range.limit));
    uint32_t *slots = NULL;
    TRY(snapshot_slots_by_id(t, run->snapshot, &range, &slots, &out->list.count));
    TRY(TASK_RESERVE(t, out->list.points, out->list.count));
    for (size_t i = 0; i < out->list.count; i++) {
        out->list.points[i] = (scored_point){slots[i], 1};
    }
    return STATUS_OK;
}
