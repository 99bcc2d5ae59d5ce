/* Many queries with one filter and one limit: a matrix in, and two matrices out. */
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/fields.h"
#include "server/routes/target.h"

#define OPTIONS "using filter limit params exact probes rescore input"

static status reply_hits(task *t, request *r, const target *aim, const search_query *searches,
                         size_t rows, size_t columns) {
    point_id *ids = NULL;
    float *scores = NULL;
    TRY(TASK_RESERVE(t, ids, rows * columns));
    TRY(TASK_RESERVE(t, scores, rows * columns));
    for (size_t query = 0; query < rows; query++) {
        for (size_t rank = 0; rank < columns; rank++) {
            hit found = searches[query].hits[rank];
            uint32_t slot = snapshot_slot_of_row(aim->snapshot, aim->field, found.row);
            ids[query * columns + rank] = snapshot_point(aim->snapshot, slot).id;
            scores[query * columns + rank] = found.score;
        }
    }
    reply_array arrays[] = {{"ids", ARRAY_POINT_ID, 2, rows, columns, ids, .is_main = true},
                            {"scores", ARRAY_FLOAT, 2, rows, columns, .data = scores}};
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

static status query_matrix(task *t, request *r) {
    target aim;
    const json *options = NULL;
    search_params params;
    matrix queries;
    size_t wanted = DEFAULT_LIMIT;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, OPTIONS, &options));
    TRY(read_positive(t, options, "limit", &wanted));
    TRY(read_search_params(t, options, &params));
    TRY(target_select(t, &aim, options));
    TRY(target_queries(t, r, &aim, options, &queries));

    search_query *searches = NULL;
    TRY(TASK_RESERVE(t, searches, queries.rows));
    for (size_t i = 0; i < queries.rows; i++) {
        searches[i] =
            (search_query){.cells = matrix_row(&queries, i), .mask = aim.mask, .limit = wanted};
    }
    TRY(search_top(t, aim.field, &params, searches, queries.rows));
    return reply_hits(t, r, &aim, searches, queries.rows, min_size(wanted, aim.mask.count));
}

const route query_matrix_routes[] = {
    {"POST", "/collections/{name}/points/query/matrix", query_matrix, 0, OPTIONS " field"},
    {0},
};
