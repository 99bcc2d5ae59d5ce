/* Every score of some queries, their statistics by class, and the means that they weigh. */
#include "core/query/classes.h"
#include "core/query/mean.h"
#include "core/query/proximity.h"
#include "core/query/score_table.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/routes/outliers.h"
#include "server/routes/target.h"

#define SCORES_OPTIONS "using filter input params " PROXIMITY_OPTIONS
#define CLASSES_OPTIONS SCORES_OPTIONS " key limit"
#define MEAN_OPTIONS CLASSES_OPTIONS " exact probes rescore"

static status fill_scores(task *t, void *table, size_t first, size_t count, void *out) {
    return score_table_read(t, table, first, count, out);
}

static status post_scores(task *t, request *r) {
    target aim;
    const json *options = NULL;
    matrix_query query = {0};
    score_table table;
    point_id *ids = NULL;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, SCORES_OPTIONS, &options));
    TRY(target_matrix_query(t, r, &aim, options, &query));
    TRY(score_table_open(t, aim.snapshot, &query, &table));
    size_t count = table.columns.count;
    TRY(TASK_RESERVE(t, ids, count));
    for (size_t i = 0; i < count; i++) {
        ids[i] = snapshot_point_id(aim.snapshot, table.columns.points[i].slot);
    }
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 1, count, .data = ids},
        {"scores", ARRAY_FLOAT, 2, query.queries.rows, count, .fill = fill_scores,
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
    matrix_query query = {0};
    class_map map;
    class_statistics found;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, CLASSES_OPTIONS, &options));
    TRY(json_as_string(t, json_get(options, "key"), "key", &key));
    TRY(target_matrix_query(t, r, &aim, options, &query));
    TRY(classes_run(t, aim.snapshot, &query, key, &map, &found));
    return reply_classes(t, r, &map, query.queries.rows, &found);
}

static status post_mean(task *t, request *r) {
    target aim;
    const json *options = NULL;
    const char *key = NULL;
    matrix_query query = {0};
    double *means = NULL;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, MEAN_OPTIONS, &options));
    TRY(json_as_string(t, json_get(options, "key"), "key", &key));
    TRY(target_matrix_query(t, r, &aim, options, &query));
    TRY(mean_run(t, aim.snapshot, &query, key, &means));
    reply_array mean = {"mean",        ARRAY_DOUBLE,   1, query.queries.rows,
                        .data = means, .is_main = true};
    return reply_arrays(t, r, &mean, 1);
}

const route score_routes[] = {
    {"POST", "/collections/{name}/points/scores", post_scores, 0, SCORES_OPTIONS " field"},
    {"POST", "/collections/{name}/points/classes", post_classes, 0, CLASSES_OPTIONS " field"},
    {"POST", "/collections/{name}/points/mean", post_mean, 0, MEAN_OPTIONS " field"},
    {"POST", "/collections/{name}/points/outliers", post_outliers, 0, OUTLIERS_OPTIONS " field"},
    {0},
};
