/* Every score of some queries, and their statistics by class. */
#include "core/base/bitmap.h"
#include "core/base/clock.h"
#include "core/compute/compute.h"
#include "core/query/classes.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/target.h"

enum { SCORES_A_TILE = 1 << 23 };

typedef struct {
    const vector_view *view;
    matrix queries;
    size_t count; /* of columns, one for each point by rising id */
    point_id *ids;
    uint32_t *rows;
    size_t first_row, row_count; /* the run that holds them all */
    bool is_in_row_order;        /* the columns are just that run */
} score_table;

static status order_by_id(task *t, const target *aim, score_table *table) {
    uint32_t *slots = NULL;
    id_range everything = {.limit = snapshot_point_count(aim->snapshot)};
    size_t count = 0;
    TRY(snapshot_slots_by_id(t, aim->snapshot, &everything, &slots, &count));
    TRY(TASK_RESERVE(t, table->ids, aim->mask.count));
    TRY(TASK_RESERVE(t, table->rows, aim->mask.count));
    size_t end_row = 0;
    table->first_row = table->view->rows;
    table->is_in_row_order = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = snapshot_row_of_slot(aim->snapshot, aim->field, slots[i]);
        if (row != NO_ROW && (!aim->mask.bits || bitmap_get(aim->mask.bits, row))) {
            table->is_in_row_order &= table->count == 0 || row == end_row;
            table->first_row = min_size(table->first_row, row);
            end_row = max_size(end_row, (size_t)row + 1);
            table->ids[table->count] = snapshot_point(aim->snapshot, slots[i]).id;
            table->rows[table->count++] = row;
        }
    }
    table->row_count = table->count > 0 ? end_row - table->first_row : 0;
    return STATUS_OK;
}

static status score_run(task *t, const score_table *table, size_t first, size_t count, float *out) {
    score_request request = {matrix_row(&table->queries, first), count, table->first_row,
                             table->row_count, out};
    double start = clock_seconds();
    TRY(table->view->kind->scores(t, table->view, &request));
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}

static status fill_scores(task *t, void *context, size_t first, size_t count, void *out) {
    const score_table *table = context;
    if (table->is_in_row_order) {
        return score_run(t, table, first, count, out);
    }
    size_t step = min_size(divide_up(SCORES_A_TILE, table->row_count), count);
    task_mark mark = task_take_mark(t);
    float *tile = NULL;
    float *next = out;
    TRY(TASK_RESERVE(t, tile, step * table->row_count));
    for (size_t done = 0; done < count; done += step) {
        size_t queries = min_size(step, count - done);
        TRY(score_run(t, table, first + done, queries, tile));
        for (size_t query = 0; query < queries; query++) {
            for (size_t i = 0; i < table->count; i++) {
                *next++ = tile[query * table->row_count + table->rows[i] - table->first_row];
            }
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static status post_scores(task *t, request *r) {
    target aim;
    const json *options = NULL;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, "using filter input", &options));
    TRY(target_select(t, &aim, options));
    score_table table = {.view = aim.field->view};
    TRY(target_queries(t, r, &aim, options, &table.queries));
    TRY(order_by_id(t, &aim, &table));
    if (table.count == 0 || table.queries.rows == 0) {
        TRY(compute_nothing(t));
    }
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 1, table.count, .data = table.ids},
        {"scores", ARRAY_FLOAT, 2, table.queries.rows, table.count, .fill = fill_scores,
         .context = &table, .is_main = true},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

static status reply_classes(task *t, request *r, const class_map *map, size_t queries,
                            const class_statistics *found) {
    span *votes = NULL;
    TRY(TASK_RESERVE(t, votes, queries));
    for (size_t i = 0; i < queries; i++) {
        votes[i] = found->vote[i] == NO_CLASS ? span_of("null") : map->names[found->vote[i]];
    }
    reply_array arrays[] = {
        {"classes", ARRAY_JSON, 1, map->count, .data = map->names},
        {"count", ARRAY_U64, 2, queries, map->count, .data = found->count},
        {"sum", ARRAY_DOUBLE, 2, queries, map->count, .data = found->sum, .is_main = true},
        {"sum_squares", ARRAY_DOUBLE, 2, queries, map->count, .data = found->sum_squares},
        {"max", ARRAY_DOUBLE, 2, queries, map->count, .data = found->max},
        {"vote", ARRAY_JSON, 1, queries, .data = votes},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

static status post_classes(task *t, request *r) {
    target aim;
    const json *options = NULL;
    const char *key = NULL;
    size_t limit = 0;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, "using filter input key limit", &options));
    TRY(json_as_string(t, json_get(options, "key"), "key", &key));
    TRY(json_option_size(t, options, "limit", &limit));
    if (limit == 0 && json_get(options, "limit")) {
        return json_refuse(t, json_get(options, "limit"), "limit", "1 or more");
    }
    matrix queries;
    class_map map;
    class_statistics found;
    TRY(target_select(t, &aim, options));
    TRY(target_queries(t, r, &aim, options, &queries));
    TRY(class_map_read(t, aim.snapshot, aim.field, aim.mask, key, &map));
    TRY(limit > 0 ? classes_of_top(t, aim.field, aim.mask, &map, &queries, limit, &found)
                  : classes_of_all(t, aim.field->view, &map, &queries, &found));
    return reply_classes(t, r, &map, queries.rows, &found);
}

const route score_routes[] = {
    {"POST", "/collections/{name}/points/scores", post_scores, 0, "using filter input field"},
    {"POST", "/collections/{name}/points/classes", post_classes, 0,
     "using filter input field key limit"},
    {0},
};
