#include "core/query/outliers.h"

#include <math.h>
#include <stdlib.h>

#include "core/compute/compute.h"
#include "core/json/text.h"
#include "core/query/gather.h"
#include "core/query/points.h"

/* Makes the median absolute deviation of a normal distribution its standard deviation. */
static const double DEVIATION_SCALE = 1.4826;

static uint32_t row_of(const outlier_table *table, size_t index) {
    return snapshot_row_of_slot(table->scope.field->snapshot, table->scope.field,
                                table->points.points[index].slot);
}

static uint32_t class_of(const outlier_table *table, size_t index) {
    return table->scope.map.classes[table->scope.map.starts[row_of(table, index)]];
}

static status keep_classified(task *t, const char *key, outlier_table *table) {
    point_list *list = &table->points;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t *start = &table->scope.map.starts[row_of(table, i)];
        if (start[1] - start[0] > 1) {
            char id[POINT_ID_TEXT_BYTES];
            point p = snapshot_point(table->scope.field->snapshot, list->points[i].slot);
            return fail(t, STATUS_INVALID, "key \"%s\": point %s: expected one class, got %u",
                        excerpt_of(span_of(key)).text, point_id_format(p.id, id),
                        start[1] - start[0]);
        }
        list->points[kept] = list->points[i];
        kept += start[1] - start[0];
    }
    list->count = kept;
    return STATUS_OK;
}

status outliers_open(task *t, const vector_field *field, const filter *wanted, const char *key,
                     outlier_table *out) {
    if (field->spec.distance != DISTANCE_LEAF) {
        return fail(t, STATUS_INVALID,
                    "outliers are only for the distance Leaf, and this vector's is %s",
                    distance_name(field->spec.distance));
    }
    *out = (outlier_table){.scope = {field, .key = key}};
    TRY(filter_rows(t, field->snapshot, field, wanted, &out->scope.mask));
    TRY(class_map_read(t, field, out->scope.mask, key, &out->scope.map));
    TRY(points_with_vector(t, field->snapshot, field, wanted, &out->points));
    TRY(keep_classified(t, key, out));
    TRY(TASK_RESERVE(t, out->raw, out->points.count));
    return TASK_RESERVE(t, out->scaled, out->points.count);
}

static status measure_round(task *t, outlier_table *table, size_t first, size_t count) {
    const vector_field *field = table->scope.field;
    double trees = (double)field->spec.size;
    matrix queries;
    class_statistics found;
    TRY(gather_vectors(t, field->snapshot, field, (point_list){table->points.points + first, count},
                       &queries));
    TRY(classes_of_scope(t, &table->scope, &queries, &found));
    for (size_t i = 0; i < count; i++) {
        double squares = found.sum_squares[i * table->scope.map.count + class_of(table, first + i)];
        table->raw[first + i] = (double)table->points.count / (squares / (trees * trees));
    }
    return STATUS_OK;
}

typedef struct {
    uint32_t class_number, index;
    double value;
} member;

static int compare_members(const void *a, const void *b) {
    const member *one = a;
    const member *other = b;
    if (one->class_number != other->class_number) {
        return one->class_number < other->class_number ? -1 : 1;
    }
    return (one->value > other->value) - (one->value < other->value);
}

static double median(const member *sorted, size_t count) {
    return (sorted[(count - 1) / 2].value + sorted[count / 2].value) / 2;
}

/* The members come by rising value, which is overwritten. */
static void scale_class(outlier_table *table, member *members, size_t count) {
    double centre = median(members, count);
    for (size_t i = 0; i < count; i++) {
        members[i].value = fabs(members[i].value - centre);
    }
    qsort(members, count, sizeof *members, compare_members);
    double spread = DEVIATION_SCALE * median(members, count);
    for (const member *m = members; m < members + count; m++) {
        table->scaled[m->index] = spread > 0 ? (table->raw[m->index] - centre) / spread : NAN;
    }
}

static status scale(task *t, outlier_table *table) {
    size_t count = table->points.count;
    member *members = NULL;
    TRY(TASK_RESERVE(t, members, count));
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){class_of(table, i), (uint32_t)i, table->raw[i]};
    }
    qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].class_number == members[first].class_number) {
            end++;
        }
        scale_class(table, members + first, end - first);
    }
    return STATUS_OK;
}

status outliers_measure(task *t, outlier_table *table, _Atomic size_t *done) {
    size_t step = matrix_round_size(t, table->scope.field, table->scope.map.count);
    for (size_t first = 0; first < table->points.count; first += step) {
        size_t count = min_size(step, table->points.count - first);
        task_mark mark = task_take_mark(t);
        TRY(measure_round(t, table, first, count));
        task_rewind(t, mark);
        *done += count;
    }
    return table->points.count > 0 ? scale(t, table) : compute_nothing(t);
}
