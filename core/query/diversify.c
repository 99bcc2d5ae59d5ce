#include "core/query/gather.h"
#include "core/query/operators.h"

typedef struct {
    scored_point point;
    double relevance;  /* similarity to the query */
    double redundancy; /* similarity to the nearest of those picked */
    bool is_picked;
} candidate;

static size_t best_unpicked(double diversity, const candidate *all, size_t count) {
    size_t best = count;
    double best_merit = 0;
    for (size_t i = 0; i < count; i++) {
        double merit = (1 - diversity) * all[i].relevance - diversity * all[i].redundancy;
        if (!all[i].is_picked && (best == count || merit > best_merit)) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

/* Each candidate as a query against one of them. Where the order of the two does not matter, one
 * query against all is faster. */
static status score_against(task *t, const vector_field *field, const vector_view *table,
                            const matrix *vectors, size_t one, float *out) {
    score_request all_as_queries = {vectors->data, vectors->rows, one, 1, out};
    score_request one_as_query = {matrix_row(vectors, one), 1, 0, vectors->rows, out};
    bool is_symmetric = field->spec.form != FORM_MULTI;
    return table->kind->scores(t, table, is_symmetric ? &one_as_query : &all_as_queries);
}

status run_diversify(task *t, query_context *run, const query_node *node, const ranking *inputs,
                     ranking *out) {
    size_t count = inputs->list.count;
    *out = *inputs;
    out->list.count = min_size(count, node->limit);
    if (count < 2) {
        return STATUS_OK;
    }
    const vector_field *field = snapshot_field_at(run->snapshot, node->diversify.field);
    const metric *m = metric_of(field->spec.distance);
    task_mark mark = task_take_mark(t);
    matrix vectors;
    const vector_view *table = NULL;
    candidate *all = NULL;
    float *scores = NULL;
    TRY(gather_vectors(t, run->snapshot, field, inputs->list, &vectors));
    TRY(gather_table(t, field, &vectors, &table));
    TRY(TASK_RESERVE(t, all, count));
    TRY(TASK_RESERVE(t, scores, count));
    TRY(table->kind->scores(t, table,
                            &(score_request){node->diversify.cells, 1, 0, count, scores}));
    for (size_t i = 0; i < count; i++) {
        all[i] = (candidate){inputs->list.points[i], .relevance = similarity(m, scores[i])};
    }
    size_t latest = best_unpicked(0, all, count);
    out->list.points[0] = all[latest].point;
    for (size_t picked = 1; picked < out->list.count; picked++) {
        TRY(task_check(t));
        all[latest].is_picked = true;
        TRY(score_against(t, field, table, &vectors, latest, scores));
        for (size_t i = 0; i < count; i++) {
            double to_latest = similarity(m, scores[i]);
            all[i].redundancy = picked == 1 ? to_latest : fmax(all[i].redundancy, to_latest);
        }
        latest = best_unpicked(node->diversify.diversity, all, count);
        out->list.points[picked] = all[latest].point;
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
