#include "core/query/distance_matrix.h"

#include <stdlib.h>

#include "core/base/bitmap.h"
#include "core/compute/compute.h"
#include "core/filter/condition.h"
#include "core/query/gather.h"
#include "core/query/idf.h"
#include "core/query/sample.h"

static status find_neighbors(task *t, const snapshot *s, const distance_matrix_query *q,
                             distance_matrix *m) {
    const vector_field *field = snapshot_field_at(s, q->field);
    point_list sample = {.count = m->count};
    uint64_t *allowed = NULL;
    TRY(TASK_RESERVE(t, sample.points, m->count));
    TRY(TASK_NEW(t, allowed, bitmap_words(snapshot_slot_count(s))));
    for (size_t i = 0; i < m->count; i++) {
        sample.points[i].slot = snapshot_find(s, m->ids[i]);
        if (sample.points[i].slot == NO_SLOT) {
            return fail(t, STATUS_DAMAGED, "a stored point cannot be found by its id");
        }
        bitmap_set(allowed, sample.points[i].slot);
    }
    matrix vectors;
    query_node *searches = NULL;
    id_list *selves = NULL;
    row_mask live;
    TRY(snapshot_live_rows(t, s, field, &live));
    TRY(gather_vectors(t, s, field, sample, &vectors));
    TRY(TASK_RESERVE(t, searches, m->count));
    TRY(TASK_RESERVE(t, selves, m->count));
    for (size_t i = 0; i < m->count; i++) {
        const void *cells = matrix_row(&vectors, i);
        TRY(task_check(t));
        TRY(q->uses_idf ? idf_weigh(t, field, live, &cells) : STATUS_OK);
        selves[i] = (id_list){&m->ids[i], 1};
        searches[i] = (query_node){QUERY_NEAREST, q->limit, .excluded = &selves[i],
                                   .nearest = {q->field, cells, .params.exact = true}};
    }
    return query_rank(t, s, searches, m->count, allowed, &m->neighbors);
}

status distance_matrix_find(task *t, const snapshot *s, const distance_matrix_query *q,
                            distance_matrix *out) {
    const vector_field *field = snapshot_field_at(s, q->field);
    row_mask mask;
    uint32_t *rows = NULL;
    *out = (distance_matrix){0};
    TRY(filter_rows(t, s, field, q->filter, &mask));
    if (mask.count < 2) {
        return compute_nothing(t);
    }
    out->count = min_size(q->sample, mask.count);
    TRY(sample_bits(t, mask.bits, mask.count, out->count, &rows));
    TRY(TASK_RESERVE(t, out->ids, out->count));
    for (size_t i = 0; i < out->count; i++) {
        out->ids[i] = snapshot_point_id(s, snapshot_slot_of_row(s, field, rows[i]));
    }
    qsort(out->ids, out->count, sizeof *out->ids, compare_point_ids);
    return find_neighbors(t, s, q, out);
}

size_t distance_matrix_place(const distance_matrix *m, point_id id) {
    const point_id *found = bsearch(&id, m->ids, m->count, sizeof id, compare_point_ids);
    return found ? (size_t)(found - m->ids) : 0;
}
