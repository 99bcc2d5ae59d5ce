#include "core/query/mean.h"

#include <math.h>

#include "core/base/clock.h"
#include "core/base/pool.h"
#include "core/json/number.h"
#include "core/json/text.h"
#include "core/payload/path.h"
#include "core/payload/scan.h"
#include "core/query/score_table.h"

enum { SCORES_A_ROUND = 1 << 22 };

typedef struct {
    const snapshot *snapshot;
    span key;
    double *means;
} averaging;

typedef struct {
    span last;
    size_t count;
} found_values;

static void note_value(void *context, span value) {
    found_values *found = context;
    if (!scan_is_null(value)) {
        *found = (found_values){value, found->count + 1};
    }
}

/* NaN if the point has none. */
static status read_value(task *t, const averaging *a, uint32_t slot, double *out) {
    point p = snapshot_point(a->snapshot, slot);
    found_values found = {0};
    path_visit(scan_document(p.payload), a->key, note_value, &found);
    span text = found.last;
    *out = NAN;
    if (found.count == 0 ||
        (found.count == 1 && scan_is_number(text) &&
         number_read(text.data, text.data + text.size, '.', NUMBERS_DOUBLE, out))) {
        return STATUS_OK;
    }
    char id[POINT_ID_TEXT_BYTES];
    return fail(t, STATUS_INVALID, "key \"%s\": point %s: expected one number, got %s",
                excerpt_of(a->key).text, point_id_format(p.id, id),
                found.count > 1 ? "several values" : excerpt_of(text).text);
}

typedef struct {
    double products, weights;
} weighted_sum;

static void add_value(weighted_sum *sum, double value, double weight) {
    if (!isnan(value)) {
        sum->products += weight * value;
        sum->weights += weight;
    }
}

static double mean_of(weighted_sum sum) {
    return sum.weights != 0 ? sum.products / sum.weights : NAN;
}

static status average_hits(task *t, void *context, size_t query, point_list hits) {
    const averaging *a = context;
    weighted_sum sum = {0};
    TRY(task_check(t));
    for (size_t i = 0; i < hits.count; i++) {
        double value = 0;
        TRY(read_value(t, a, hits.points[i].slot, &value));
        add_value(&sum, value, hits.points[i].score);
    }
    a->means[query] = mean_of(sum);
    return STATUS_OK;
}

/* Some queries' scores against every point. */
typedef struct {
    size_t columns;
    double *values;
    float *scores;
    double *means;
} score_rows;

static void average_row(void *context, size_t row, size_t worker) {
    (void)worker;
    const score_rows *rows = context;
    const float *scores = rows->scores + row * rows->columns;
    weighted_sum sum = {0};
    for (size_t i = 0; i < rows->columns; i++) {
        add_value(&sum, rows->values[i], scores[i]);
    }
    rows->means[row] = mean_of(sum);
}

static status average_all(task *t, const averaging *a, const matrix_query *q) {
    score_table table;
    TRY(score_table_open(t, a->snapshot, q, &table));
    score_rows rows = {.columns = table.columns.count};
    size_t step = min_size(divide_up(SCORES_A_ROUND, max_size(rows.columns, 1)), q->queries.rows);
    TRY(TASK_RESERVE(t, rows.values, rows.columns));
    TRY(TASK_RESERVE(t, rows.scores, step * rows.columns));
    for (size_t i = 0; i < rows.columns; i++) {
        TRY(i % 1024 == 0 ? task_check(t) : STATUS_OK);
        TRY(read_value(t, a, table.columns.points[i].slot, &rows.values[i]));
    }
    for (size_t first = 0; first < q->queries.rows; first += step) {
        size_t count = min_size(step, q->queries.rows - first);
        TRY(score_table_read(t, &table, first, count, rows.scores));
        rows.means = a->means + first;
        double start = clock_seconds();
        parallel_for(t, count, average_row, &rows);
        t->engine_seconds += clock_seconds() - start;
    }
    return STATUS_OK;
}

status mean_run(task *t, const snapshot *s, const matrix_query *q, const char *key, double **out) {
    distance measure = snapshot_field_at(s, q->field)->spec.distance;
    if (distance_prefers_low(measure)) {
        return fail(t, STATUS_INVALID,
                    "a mean is weighted by similarities, and %s scores are distances, which would "
                    "weigh the farthest points most",
                    distance_name(measure));
    }
    averaging a = {.snapshot = s, .key = span_of(key)};
    status checked = path_check(t, a.key);
    if (checked != STATUS_OK) {
        return fail_within(t, checked, "key");
    }
    TRY(TASK_RESERVE(t, a.means, q->queries.rows));
    *out = a.means;
    return q->limit > 0 ? matrix_search_each(t, s, q, average_hits, &a) : average_all(t, &a, q);
}
