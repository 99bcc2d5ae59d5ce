#include "core/query/matrix.h"

#include "core/compute/compute.h"
#include "core/query/proximity.h"

enum { QUERIES_A_ROUND = 4096, HITS_A_ROUND = 1 << 20, CELLS_A_ROUND = 1 << 21 };

/* Without a query, the shape and the back end are still reported. */
static status search_nothing(task *t, const snapshot *s, const matrix_query *q, hit_matrix *out) {
    const vector_view *view = NULL;
    row_mask mask;
    TRY(proximity_view(t, snapshot_field_at(s, q->field), q->params.proximity, &view));
    TRY(filter_rows(t, s, snapshot_field_at(s, q->field), q->filter, &mask));
    out->columns = min_size(q->limit, mask.count);
    return compute_nothing(t);
}

status matrix_search(task *t, const snapshot *s, const matrix_query *q, hit_matrix *out) {
    *out = (hit_matrix){.rows = q->queries.rows};
    if (out->rows == 0) {
        return search_nothing(t, s, q, out);
    }
    query_node *sources = NULL;
    TRY(TASK_RESERVE(t, sources, out->rows));
    for (size_t i = 0; i < out->rows; i++) {
        sources[i] = (query_node){QUERY_NEAREST, q->limit, q->filter,
                                  .nearest = {q->field, matrix_row(&q->queries, i), q->params}};
    }
    TRY(query_run(t, s, sources, out->rows, &out->hits));
    out->columns = out->hits[0].count;
    return STATUS_OK;
}

size_t matrix_round_size(const task *t, const vector_field *field, size_t limit) {
    size_t most_results = t->runtime->limits[LIMIT_RESULTS];
    size_t hits = most_results > 0 ? min_size(most_results, HITS_A_ROUND) : HITS_A_ROUND;
    size_t queries = min_size(hits / max_size(min_size(limit, field->live_rows), 1),
                              min_size(CELLS_A_ROUND / field->spec.size, QUERIES_A_ROUND));
    return max_size(queries, 1);
}

status matrix_search_each(task *t, const snapshot *s, const matrix_query *q, hits_visitor *visit,
                          void *context) {
    size_t step = matrix_round_size(t, snapshot_field_at(s, q->field), q->limit);
    for (size_t first = 0; first < q->queries.rows; first += step) {
        matrix_query round = *q;
        round.queries.rows = min_size(step, q->queries.rows - first);
        round.queries.data = matrix_row(&q->queries, first);
        task_mark mark = task_take_mark(t);
        hit_matrix found;
        TRY(matrix_search(t, s, &round, &found));
        for (size_t i = 0; i < found.rows; i++) {
            TRY(visit(t, context, first + i, found.hits[i]));
        }
        task_rewind(t, mark);
    }
    return q->queries.rows > 0 ? STATUS_OK : compute_nothing(t);
}
