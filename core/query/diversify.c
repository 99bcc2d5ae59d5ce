#include "core/query/gather.h"
#include "core/query/operators.h"

typedef struct {
    scored_point point;
    double redundancy; /* similarity to the nearest of those picked */
    bool is_picked;
} candidate;

static size_t best_unpicked(const metric *m, double diversity, const candidate *all, size_t count) {
    size_t best = count;
    double best_merit = 0;
    for (size_t i = 0; i < count; i++) {
        double merit =
            (1 - diversity) * similarity(m, all[i].point.score) - diversity * all[i].redundancy;
        if (!all[i].is_picked && (best == count || merit > best_merit)) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

status run_diversify(task *t, query_context *run, const query_node *node, const ranking *inputs,
                     ranking *out) {
    size_t count = inputs->list.count;
    *out = *inputs;
    out->list.count = min_size(count, node->limit);
    if (out->list.count < 2) {
        return STATUS_OK;
    }
    const vector_field *field = snapshot_field_at(run->snapshot, node->diversify.field);
    const metric *m = metric_of(field->spec.distance);
    task_mark mark = task_take_mark(t);
    matrix vectors;
    const vector_view *table = NULL;
    candidate *all = NULL;
    score_request against = {.query_count = 1, .row_count = count};
    TRY(gather_vectors(t, run->snapshot, field, inputs->list, &vectors));
    TRY(gather_table(t, field, &vectors, &table));
    TRY(TASK_RESERVE(t, all, count));
    TRY(TASK_RESERVE(t, against.scores, count));
    for (size_t i = 0; i < count; i++) {
        all[i] = (candidate){inputs->list.points[i], -INFINITY, false};
    }
    for (size_t picked = 1, latest = 0; picked < out->list.count; picked++) {
        TRY(task_check(t));
        all[latest].is_picked = true;
        against.queries = matrix_row(&vectors, latest);
        TRY(table->kind->scores(t, table, &against));
        for (size_t i = 0; i < count; i++) {
            all[i].redundancy = fmax(all[i].redundancy, similarity(m, against.scores[i]));
        }
        latest = best_unpicked(m, node->diversify.diversity, all, count);
        out->list.points[picked] = all[latest].point;
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
