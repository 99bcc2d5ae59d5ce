/* Every score, and their totals by class. */
#include "core/cluster/shards/operations.h"
#include "core/compute/compute.h"

typedef struct {
    vector_view view;
    const vector_field *field;
    const proximity *proximity;
} sharded_view;

status take_columns(task *t, const vector_field *field, wire_reader *in, const float_table *into) {
    size_t rows = field->view->rows;
    row_mask set;
    TRY(take_row_set(t, field, in, &set));
    const float *values = wire_take_array(in, into->queries * set.count, sizeof *values);
    TRY(wire_status(t, in));
    for (size_t row = 0, i = 0; (row = mask_next(set, rows, row)) < rows; row++, i++) {
        size_t column = into->columns ? into->columns[row] : row - into->first_row;
        TRY(column < into->width ? STATUS_OK : fail_malformed_message(t));
        for (size_t query = 0; query < into->queries; query++) {
            into->cells[query * into->width + column] = values[query * set.count + i];
        }
    }
    return STATUS_OK;
}

static status live_among(task *t, const vector_field *field, size_t first, size_t count,
                         row_mask *out) {
    uint64_t *bits = NULL;
    TRY(snapshot_live_rows(t, field->snapshot, field, out));
    TRY(TASK_NEW(t, bits, bitmap_words(field->view->rows)));
    bitmap_set_run(bits, first, count);
    for (size_t word = first / 64; out->bits && word < bitmap_words(first + count); word++) {
        bits[word] &= out->bits[word];
    }
    *out = (row_mask){bits, .count = bitmap_count(bits, field->view->rows)};
    return STATUS_OK;
}

/* Rows that are not live score zero. */
static status gather_scores(task *t, const vector_view *view, const score_request *asked) {
    const sharded_view *whole = (const sharded_view *)view;
    const vector_field *field = whole->field;
    float_table table = {asked->query_count, asked->row_count, asked->first_row,
                         .cells = asked->scores};
    buffer *request = NULL;
    wire_reader *replies = NULL;
    row_mask wanted;
    task_mark mark = task_take_mark(t);
    TRY(live_among(t, field, asked->first_row, asked->row_count, &wanted));
    TRY(shard_request(t, CALL_SCORES, field, &request));
    TRY(put_queries(t, field, (shard_queries){asked->queries, asked->query_count, whole->proximity},
                    request));
    TRY(put_row_set(t, field, wanted, request));
    TRY(scatter(t, field, request, &replies));
    memset(table.cells, 0, table.queries * table.width * sizeof *table.cells);
    for (size_t shard = 0; shard < shard_count(field); shard++) {
        TRY(take_columns(t, field, &replies[shard], &table));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

status open_sharded_view(task *t, const vector_field *field, const proximity *p,
                         const vector_view **out) {
    static const vector_kind only_scores = {.scores = gather_scores};
    sharded_view *made = NULL;
    TRY(TASK_RESERVE(t, made, 1));
    *made = (sharded_view){
        {&only_scores, 0, field->spec.distance, field->spec.size, field->view->rows}, field, p};
    *out = &made->view;
    return STATUS_OK;
}

/* Scores the run that holds the rows, and keeps only their columns. */
static status score_held(task *t, const vector_view *view, shard_queries queries, row_mask held,
                         float **out) {
    size_t first = mask_next(held, view->rows, 0);
    size_t end = view->rows;
    while (end > first && !bitmap_get(held.bits, end - 1)) {
        end--;
    }
    TRY(TASK_RESERVE(t, *out, queries.count * (end - first)));
    if (held.count == 0 || queries.count == 0) {
        return compute_nothing(t);
    }
    TRY(view->kind->scores(
        t, view, &(score_request){queries.cells, queries.count, first, end - first, *out}));
    float *kept = *out;
    for (size_t query = 0; query < queries.count; query++) {
        for (size_t row = first; (row = mask_next(held, end, row)) < end; row++) {
            *kept++ = (*out)[query * (end - first) + row - first];
        }
    }
    return STATUS_OK;
}

status serve_scores(task *t, call *c) {
    const vector_field *field = NULL;
    const vector_view *view = NULL;
    shard_queries queries;
    row_mask held;
    row_mask own;
    float *scores = NULL;
    TRY(take_field(t, c, &field));
    TRY(take_queries(t, field, &c->in, &queries));
    TRY(take_held_rows(t, field, &c->in, &held, &own));
    TRY(proximity_view(t, field->held, queries.proximity, &view));
    TRY(score_held(t, view, queries, held, &scores));
    TRY(put_row_set(t, field, own, c->out));
    wire_put_array(c->out, scores, queries.count * held.count, sizeof *scores);
    return STATUS_OK;
}

static status add_statistics(task *t, wire_reader *in, size_t cells, class_statistics *out) {
    const uint64_t *count = wire_take_array(in, cells, sizeof *count);
    const double *sum = wire_take_array(in, cells, sizeof *sum);
    const double *sum_squares = wire_take_array(in, cells, sizeof *sum_squares);
    const double *max = wire_take_array(in, cells, sizeof *max);
    TRY(wire_status(t, in));
    for (size_t i = 0; i < cells; i++) {
        out->count[i] += count[i];
        out->sum[i] += sum[i];
        out->sum_squares[i] += sum_squares[i];
        out->max[i] = fmax(out->max[i], max[i]);
    }
    return STATUS_OK;
}

status gather_classes(task *t, const class_scope *scope, const matrix *queries,
                      class_statistics *out) {
    const vector_field *field = scope->field;
    buffer *request = NULL;
    wire_reader *replies = NULL;
    task_mark mark = task_take_mark(t);
    TRY(shard_request(t, CALL_CLASSES, field, &request));
    TRY(put_queries(t, field, (shard_queries){queries->data, queries->rows, scope->proximity},
                    request));
    wire_put_text(request, scope->key);
    TRY(put_row_set(t, field, scope->mask, request));
    TRY(scatter(t, field, request, &replies));
    for (size_t shard = 0; shard < shard_count(field); shard++) {
        TRY(add_statistics(t, &replies[shard], queries->rows * scope->map.count, out));
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

/* The classes are found among all shards' points, so that every shard numbers them alike. */
static status read_held_classes(task *t, const vector_field *field, row_mask set,
                                class_scope *scope) {
    size_t held_count = field->held->view->rows;
    class_map whole;
    row_mask own;
    uint32_t *starts = NULL;
    uint32_t *classes = NULL;
    TRY(class_map_read(t, field, set, scope->key, &whole));
    TRY(held_rows(t, field, set, &scope->mask, &own));
    TRY(TASK_NEW(t, starts, held_count + 1));
    TRY(TASK_RESERVE(t, classes, whole.starts[field->view->rows]));
    for (size_t held = 0, row = 0; held < held_count; held++) {
        starts[held + 1] = starts[held];
        if (bitmap_get(scope->mask.bits, held)) {
            row = mask_next(own, field->view->rows, row);
            for (size_t i = whole.starts[row]; i < whole.starts[row + 1]; i++) {
                classes[starts[held + 1]++] = whole.classes[i];
            }
            row++;
        }
    }
    scope->map = (class_map){whole.count, whole.names, starts, classes};
    return STATUS_OK;
}

status serve_classes(task *t, call *c) {
    const vector_field *field = NULL;
    shard_queries given;
    row_mask set;
    class_statistics found;
    TRY(take_field(t, c, &field));
    TRY(vector_expect_plain(t, &field->spec, "a total by class"));
    TRY(take_queries(t, field, &c->in, &given));
    class_scope scope = {field->held, given.proximity, .key = wire_take_text(&c->in)};
    TRY(take_row_set(t, field, &c->in, &set));
    TRY(read_held_classes(t, field, set, &scope));
    matrix queries = {vector_kind_of(&field->spec)->cells, given.count, field->spec.size,
                      (void *)given.cells};
    TRY(classes_of_scope(t, &scope, &queries, &found));
    size_t cells = given.count * scope.map.count;
    wire_put_array(c->out, found.count, cells, sizeof *found.count);
    wire_put_array(c->out, found.sum, cells, sizeof *found.sum);
    wire_put_array(c->out, found.sum_squares, cells, sizeof *found.sum_squares);
    wire_put_array(c->out, found.max, cells, sizeof *found.max);
    return STATUS_OK;
}
