/* How unusual each point of a forest is within its class. */
#include "server/routes/outliers.h"

#include "core/json/text.h"
#include "core/query/outliers.h"
#include "server/formats/array_reply.h"
#include "server/formats/matrix_request.h"
#include "server/formats/npy_header.h"
#include "server/routes/target.h"
#include "server/status/jobs.h"

static status reply_outliers(task *t, request *r, const outlier_table *table) {
    size_t count = table->points.count;
    point_id *ids = NULL;
    TRY(TASK_RESERVE(t, ids, count));
    for (size_t i = 0; i < count; i++) {
        ids[i] = snapshot_point_id(table->scope.field->snapshot, table->points.points[i].slot);
    }
    reply_array arrays[] = {
        {"ids", ARRAY_POINT_ID, 1, count, .data = ids},
        {"raw", ARRAY_DOUBLE, 1, count, .data = table->raw},
        {"scaled", ARRAY_DOUBLE, 1, count, .data = table->scaled, .is_main = true},
    };
    return reply_arrays(t, r, arrays, COUNT_OF(arrays));
}

status post_outliers(task *t, request *r) {
    const services *served = request_services(r);
    target aim;
    const json *options = NULL;
    const char *key = NULL;
    outlier_table table;
    _Atomic size_t *done = NULL;
    TRY(target_open(t, r, &aim));
    TRY(matrix_request_options(t, r, OUTLIERS_OPTIONS, &options));
    if (json_get(options, "queries") || span_starts_with(request_body(r), NPY_MAGIC)) {
        return fail(t, STATUS_INVALID,
                    "points/outliers takes no queries: it measures the collection's own points");
    }
    TRY(json_as_string(t, json_get(options, "key"), "key", &key));
    TRY(target_read(t, &aim, options));
    TRY(outliers_open(t, aim.field, aim.filter, key, &table));
    TRY(job_list_add(t, served->jobs, "outliers", request_path_part(r, "name"), table.points.count,
                     &done));
    TRY(outliers_measure(t, &table, done));
    return reply_outliers(t, r, &table);
}
