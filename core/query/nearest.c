#include "core/query/operators.h"
#include "core/query/proximity.h"

/* A few excluded points are found and then dropped, which spares the search a mask of its own. */
enum { MOST_POINTS_TO_DROP = 32 };

static bool can_share_search(const nearest_source *a, const nearest_source *b) {
    return a->field == b->field && a->params.exact == b->params.exact &&
           a->params.probes == b->params.probes && a->params.rescore == b->params.rescore &&
           a->params.breadth == b->params.breadth &&
           a->params.oversampling == b->params.oversampling &&
           proximity_equals(a->params.proximity, b->params.proximity);
}

static const id_list *masked_ids(const query_node *node) {
    return node->excluded && node->excluded->count > MOST_POINTS_TO_DROP ? node->excluded : NULL;
}

static id_list dropped_ids(const query_node *node) {
    return node->excluded && !masked_ids(node) ? *node->excluded : (id_list){0};
}

static bool can_share_mask(const query_node *a, const query_node *b) {
    return a->nearest.field == b->nearest.field && a->filter == b->filter &&
           masked_ids(a) == masked_ids(b);
}

static status plan_searches(task *t, query_context *run, const query_node *const *nodes,
                            size_t count, search_query *searches) {
    size_t hits = 0;
    row_mask mask = {0};
    for (size_t i = 0; i < count; i++) {
        const query_node *node = nodes[i];
        if (i == 0 || !can_share_mask(nodes[i - 1], node)) {
            const vector_field *field = snapshot_field_at(run->snapshot, node->nearest.field);
            TRY(task_check(t));
            TRY(query_choice_rows(t, run, field, node->filter, masked_ids(node), &mask));
        }
        size_t wanted = min_size(node->limit, mask.count) + dropped_ids(node).count;
        searches[i] = (search_query){.cells = node->nearest.cells, .mask = mask, .limit = wanted};
        hits += min_size(wanted, mask.count);
    }
    return query_hold(t, run, hits);
}

static bool is_listed(const snapshot *s, id_list list, uint32_t slot) {
    for (size_t i = 0; i < list.count; i++) {
        if (point_id_compare(snapshot_point_id(s, slot), list.ids[i]) == 0) {
            return true;
        }
    }
    return false;
}

_Static_assert(sizeof(scored_point) == sizeof(hit), "points take the place of their hits");

static ranking ranking_of_hits(const snapshot *s, const query_node *node,
                               const search_query *search) {
    const vector_field *field = snapshot_field_at(s, node->nearest.field);
    point_list list = {(void *)search->hits, 0};
    for (size_t i = 0; i < search->hit_count && list.count < node->limit; i++) {
        hit found = search->hits[i];
        scored_point next = {snapshot_slot_of_row(s, field, found.row), found.score};
        if (!is_listed(s, dropped_ids(node), next.slot)) {
            memcpy(&list.points[list.count++], &next, sizeof next);
        }
    }
    return (ranking){list, .is_scored = true,
                     .prefers_low = distance_prefers_low(field->spec.distance)};
}

/* Neighbouring sources that differ only in vector, filter and limit share a pass over the rows. */
status run_nearest_together(task *t, query_context *run, const query_node *const *nodes,
                            size_t count, ranking *const *out) {
    search_query *searches = NULL;
    TRY(TASK_RESERVE(t, searches, count));
    TRY(plan_searches(t, run, nodes, count, searches));
    for (size_t first = 0, end = 0; first < count; first = end) {
        const nearest_source *leader = &nodes[first]->nearest;
        while (end < count && can_share_search(leader, &nodes[end]->nearest)) {
            end++;
        }
        TRY(search_top(t, snapshot_field_at(run->snapshot, leader->field), &leader->params,
                       searches + first, end - first));
    }
    for (size_t i = 0; i < count; i++) {
        *out[i] = ranking_of_hits(run->snapshot, nodes[i], &searches[i]);
    }
    return STATUS_OK;
}

/* Rescoring is there to put right what an index got wrong, so it uses none. */
status run_nearest(task *t, query_context *run, const query_node *node, const ranking *inputs,
                   ranking *out) {
    (void)inputs;
    query_node exact = *node;
    exact.nearest.params.exact = true;
    return run_nearest_together(t, run, &(const query_node *){&exact}, 1, &out);
}
