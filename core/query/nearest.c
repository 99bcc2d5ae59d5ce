#include "core/query/operators.h"
#include "core/query/proximity.h"

static bool can_share_search(const nearest_source *a, const nearest_source *b) {
    return a->field == b->field && a->params.exact == b->params.exact &&
           a->params.probes == b->params.probes && a->params.rescore == b->params.rescore &&
           proximity_equals(a->params.proximity, b->params.proximity);
}

static status plan_searches(task *t, query_context *run, const query_node *const *nodes,
                            size_t count, search_query *searches) {
    size_t hits = 0;
    row_mask mask = {0};
    for (size_t i = 0; i < count; i++) {
        const nearest_source *source = &nodes[i]->nearest;
        const nearest_source *before = i > 0 ? &nodes[i - 1]->nearest : NULL;
        if (!before || before->field != source->field || before->filter != source->filter) {
            const vector_field *field = snapshot_field_at(run->snapshot, source->field);
            TRY(filter_rows(t, run->snapshot, field, source->filter, &mask));
        }
        size_t wanted = min_size(source->limit, mask.count) + source->excluded_count;
        searches[i] = (search_query){.cells = source->cells, .mask = mask, .limit = wanted};
        hits += min_size(wanted, mask.count);
    }
    return query_hold(t, run, hits);
}

static bool is_excluded(const snapshot *s, const nearest_source *source, uint32_t slot) {
    for (size_t i = 0; i < source->excluded_count; i++) {
        if (point_id_compare(snapshot_point(s, slot).id, source->excluded[i]) == 0) {
            return true;
        }
    }
    return false;
}

_Static_assert(sizeof(scored_point) == sizeof(hit), "points take the place of their hits");

static point_list points_of_hits(const snapshot *s, const nearest_source *source,
                                 const search_query *search) {
    const vector_field *field = snapshot_field_at(s, source->field);
    point_list list = {(void *)search->hits, 0};
    for (size_t i = 0; i < search->hit_count && list.count < source->limit; i++) {
        hit found = search->hits[i];
        scored_point next = {snapshot_slot_of_row(s, field, found.row), found.score};
        if (!is_excluded(s, source, next.slot)) {
            memcpy(&list.points[list.count++], &next, sizeof next);
        }
    }
    return list;
}

/* Neighbouring sources that differ only in vector, filter and limit share a pass over the rows. */
status run_nearest(task *t, query_context *run, const query_node *const *nodes, size_t count,
                   point_list *out) {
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
        out[i] = points_of_hits(run->snapshot, &nodes[i]->nearest, &searches[i]);
    }
    return STATUS_OK;
}
