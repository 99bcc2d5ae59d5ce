/* Many queries with one filter and one limit: a matrix in, and two matrices out. */
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/fields.h"
#include "server/routes/target.h"

#define OPTIONS "using filter limit params exact probes rescore input"

typedef struct {
    target aim;
    search_query *searches;
    size_t columns;
} hit_matrix;

static status fill_ids(task *t, void *context, size_t first, size_t count, void *out) {
    const hit_matrix *found = context;
    const snapshot *s = found->aim.snapshot;
    point_id *id = out;
    for (size_t query = first; query < first + count; query++) {
        const hit *hits = found->searches[query].hits;
        for (size_t i = 0; i < found->columns; i++) {
            *id++ = snapshot_point(s, snapshot_slot_of_row(s, found->aim.field, hits[i].row)).id;
        }
    }
    return task_check(t);
}

static status fill_scores(task *t, void *context, size_t first, size_t count, void *out) {
    const hit_matrix *found = context;
    float *score = out;
    for (size_t query = first; query < first + count; query++) {
        for (size_t i = 0; i < found->columns; i++) {
            *score++ = found->searches[query].hits[i].score;
        }
    }
    return task_check(t);
}

static status query_matrix(task *t, request *r) {
    hit_matrix found;
    const json *options = NULL;
    search_params params;
    matrix queries;
    size_t wanted = DEFAULT_LIMIT;
    TRY(target_open(t, r, &found.aim));
    TRY(matrix_request_options(t, r, OPTIONS, &options));
    TRY(read_positive(t, options, "limit", &wanted));
    TRY(read_search_params(t, options, &params));
    TRY(target_select(t, &found.aim, options));
    TRY(target_queries(t, r, &found.aim, options, &queries));

    TRY(TASK_RESERVE(t, found.searches, queries.rows));
    for (size_t i = 0; i < queries.rows; i++) {
        found.searches[i] = (search_query){
            .cells = matrix_row(&queries, i), .mask = found.aim.mask, .limit = wanted};
    }
    TRY(search_top(t, found.aim.field, &params, found.searches, queries.rows));

    found.columns = min_size(wanted, found.aim.mask.count);
    reply_array arrays[] = {
        {.name = "ids", .type = ARRAY_POINT_ID, .fill = fill_ids, .is_main = true},
        {.name = "scores", .type = ARRAY_FLOAT, .fill = fill_scores}};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        arrays[i].rank = 2;
        arrays[i].rows = queries.rows;
        arrays[i].columns = found.columns;
        arrays[i].context = &found;
    }
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

const route query_matrix_routes[] = {
    {"POST", "/collections/{name}/points/query/matrix", query_matrix, 0, OPTIONS " field"},
    {0},
};
