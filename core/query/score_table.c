#include "core/query/score_table.h"

#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/query/points.h"
#include "core/query/proximity.h"

enum { SCORES_A_TILE = 1 << 23 };

status score_table_open(task *t, const snapshot *s, const matrix_query *q, score_table *out) {
    const vector_field *field = snapshot_field_at(s, q->field);
    *out = (score_table){
        .queries = q->queries, .first_row = field->view->rows, .is_in_row_order = true};
    TRY(proximity_view(t, field, q->params.proximity, &out->view));
    TRY(points_with_vector(t, s, field, q->filter, &out->columns));
    size_t count = out->columns.count;
    TRY(TASK_RESERVE(t, out->rows, count));
    size_t end_row = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = snapshot_row_of_slot(s, field, out->columns.points[i].slot);
        out->is_in_row_order &= i == 0 || row == end_row;
        out->first_row = min_size(out->first_row, row);
        end_row = max_size(end_row, (size_t)row + 1);
        out->rows[i] = row;
    }
    out->row_count = count > 0 ? end_row - out->first_row : 0;
    return count > 0 && q->queries.rows > 0 ? STATUS_OK : compute_nothing(t);
}

static status score_run(task *t, const score_table *table, size_t first, size_t count, float *out) {
    score_request request = {matrix_row(&table->queries, first), count, table->first_row,
                             table->row_count, out};
    double start = clock_seconds();
    TRY(table->view->kind->scores(t, table->view, &request));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

status score_table_read(task *t, const score_table *table, size_t first, size_t count, float *out) {
    if (table->is_in_row_order) {
        return score_run(t, table, first, count, out);
    }
    size_t step = min_size(divide_up(SCORES_A_TILE, table->row_count), count);
    task_mark mark = task_take_mark(t);
    float *tile = NULL;
    TRY(TASK_RESERVE(t, tile, step * table->row_count));
    for (size_t done = 0; done < count; done += step) {
        size_t queries = min_size(step, count - done);
        TRY(score_run(t, table, first + done, queries, tile));
        for (size_t query = 0; query < queries; query++) {
            for (size_t i = 0; i < table->columns.count; i++) {
                *out++ = tile[query * table->row_count + table->rows[i] - table->first_row];
            }
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}
