/* Each point is a query for one hit more than its row has other points. Its slot, and not its
 * score, says which hit is the point itself. */
#include "core/query/neighbors.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/query/gather.h"
#include "core/query/matrix.h"
#include "core/query/points.h"
#include "core/query/proximity.h"

/* Points are scored against themselves in square blocks, of which only the diagonal is kept. */
enum { BLOCK_POINTS = 32 };

static size_t hits_wanted(const neighbor_graph *graph) {
    return graph->columns + !graph->query.include_self;
}

status neighbors_open(task *t, const snapshot *s, const neighbors_query *q, neighbor_graph *out) {
    const vector_field *field = snapshot_field_at(s, q->field);
    *out = (neighbor_graph){.snapshot = s, .query = *q};
    TRY(proximity_view(t, field, q->params.proximity, &out->view));
    TRY(points_with_vector(t, s, field, q->filter, &out->rows));
    size_t count = out->rows.count;
    out->columns = min_size(q->limit, count - (count > 0 && !q->include_self));
    out->round_rows = matrix_round_size(t, field, hits_wanted(out));
    return STATUS_OK;
}

/* A point's own score is NaN if it was not among its hits. */
static void fill_row(const neighbor_graph *graph, uint32_t own_slot, point_list hits,
                     scored_point *row) {
    scored_point self = {own_slot, NAN};
    size_t filled = graph->query.include_self;
    for (size_t i = 0; i < hits.count; i++) {
        if (hits.points[i].slot == own_slot) {
            self = hits.points[i];
        } else if (filled < graph->columns) {
            row[filled++] = hits.points[i];
        }
    }
    if (graph->query.include_self) {
        row[0] = self;
    }
}

static status score_apart(task *t, const vector_field *field, const matrix *vectors,
                          scored_point *const *selves) {
    const vector_view *table = NULL;
    float scores[BLOCK_POINTS * BLOCK_POINTS];
    TRY(gather_table(t, field, vectors, &table));
    for (size_t first = 0; first < vectors->rows; first += BLOCK_POINTS) {
        size_t side = min_size(BLOCK_POINTS, vectors->rows - first);
        score_request block = {matrix_row(vectors, first), side, first, side, scores};
        TRY(table->kind->scores(t, table, &block));
        for (size_t i = 0; i < side; i++) {
            selves[first + i]->score = scores[i * side + i];
        }
    }
    return STATUS_OK;
}

/* A proximity depends on the other points, so these are scored among them. */
static status score_in_place(task *t, const neighbor_graph *graph, const matrix *vectors,
                             scored_point *const *selves) {
    const vector_field *field = snapshot_field_at(graph->snapshot, graph->query.field);
    for (size_t i = 0; i < vectors->rows; i++) {
        uint32_t row = snapshot_row_of_slot(graph->snapshot, field, selves[i]->slot);
        score_request one = {matrix_row(vectors, i), 1, row, 1, &selves[i]->score};
        TRY(graph->view->kind->scores(t, graph->view, &one));
    }
    return STATUS_OK;
}

/* Duplicates, longer vectors under Dot, or an index can keep a point from finding itself. */
static status score_unfound_selves(task *t, const neighbor_graph *graph, size_t count,
                                   scored_point *rows) {
    const vector_field *field = snapshot_field_at(graph->snapshot, graph->query.field);
    point_list unfound = {0};
    scored_point **places = NULL;
    TRY(TASK_RESERVE(t, unfound.points, count));
    TRY(TASK_RESERVE(t, places, count));
    for (size_t i = 0; i < count; i++) {
        scored_point *self = &rows[i * graph->columns];
        if (isnan(self->score)) {
            places[unfound.count] = self;
            unfound.points[unfound.count++] = *self;
        }
    }
    if (unfound.count == 0) {
        return STATUS_OK;
    }
    double start = clock_seconds();
    matrix vectors;
    TRY(gather_vectors(t, graph->snapshot, field, unfound, &vectors));
    TRY(graph->query.params.proximity ? score_in_place(t, graph, &vectors, places)
                                      : score_apart(t, field, &vectors, places));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

status neighbors_find(task *t, const neighbor_graph *graph, size_t first, size_t count,
                      scored_point *out) {
    const snapshot *s = graph->snapshot;
    const neighbors_query *q = &graph->query;
    point_list own = {graph->rows.points + first, count};
    matrix_query round = {
        .field = q->field, .filter = q->filter, .params = q->params, .limit = hits_wanted(graph)};
    hit_matrix found;
    task_mark mark = task_take_mark(t);
    TRY(gather_vectors(t, s, snapshot_field_at(s, q->field), own, &round.queries));
    TRY(matrix_search(t, s, &round, &found));
    for (size_t i = 0; i < count; i++) {
        fill_row(graph, own.points[i].slot, found.hits[i], out + i * graph->columns);
    }
    if (q->include_self) {
        TRY(score_unfound_selves(t, graph, count, out));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
