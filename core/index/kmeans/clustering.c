#include "core/index/kmeans/clustering.h"

#include "core/base/clock.h"
#include "core/index/kmeans/sample.h"
#include "core/vectors/dense/rows.h"

/* Training on more rows than this moves the inertia by well under 1%. */
enum { ROWS_A_CENTROID = 256, LEAST_ROWS = 1 << 18 };
enum { SLICE_CELLS = 1 << 23, SLICE_NUMBERS = 1 << 22 };

static status measure(task *t, const centroid_set *set, const row_batch *batch, clustering *out) {
    nearest_centroids nearest;
    TRY(TASK_RESERVE(t, nearest.labels, batch->rows));
    TRY(TASK_RESERVE(t, nearest.distances, batch->rows));
    TRY(measure_nearest_centroids(t, set, NULL, batch, batch->rows, nearest));
    double inertia = out->inertia;
    for (size_t row = 0; row < batch->rows; row++) {
        out->sizes[nearest.labels[row]]++;
        inertia += nearest.distances[row];
    }
    out->inertia = inertia;
    return STATUS_OK;
}

static void keep_populated(const centroid_set *set, clustering *out) {
    out->centroids = set->values;
    for (size_t index = 0; index < set->counts[0]; index++) {
        if (out->sizes[index] > 0) {
            memmove(centroid_at(set, 0, out->count), centroid_at(set, 0, index),
                    set->size * sizeof(float));
            out->sizes[out->count++] = out->sizes[index];
        }
    }
}

/* A GPU that can hold a table of floats reads it in place. A CPU is faster on copies of the rows.
 */
static bool reads_in_place(const task *t, const vector_field *field) {
    const vector_view *view = field->view;
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    return !field->shards && health.on_gpu && t->backend != BACKEND_CPU &&
           dense_view_of(view)->layout.datatype == DATATYPE_FLOAT32 &&
           view->rows * view->size * sizeof(float) <= health.gpu_budget / 2;
}

static status take_batch(task *t, const vector_field *field, bool in_place, const uint32_t *rows,
                         size_t count, row_batch *out) {
    if (in_place) {
        return row_batch_of_view(t, field->view, rows, count, out);
    }
    TRY(row_batch_create(t, count, field->spec.size, out));
    return field_read_rows(t, field, rows, count, out->cells);
}

status cluster_rows(task *t, const vector_field *field, const row_mask *mask,
                    const kmeans_options *options, clustering *out) {
    if (mask->count == 0) {
        return fail(t, STATUS_INVALID, "k-means needs at least 1 point, and there are 0");
    }
    double start = clock_seconds();
    kmeans_options settings = *options;
    settings.parts = 1;
    settings.spherical = metric_of(field->spec.distance)->is_normalised;
    size_t sampled =
        min_size(mask->count, max_size(LEAST_ROWS, multiply_sizes(options->k, ROWS_A_CENTROID)));
    uint32_t *rows = NULL;
    row_batch batch;
    centroid_set set;
    *out = (clustering){0};
    TRY(shuffle_rows(t, mask, sampled, options->seed, &rows));
    bool in_place = reads_in_place(t, field);
    TRY(take_batch(t, field, in_place, rows, sampled, &batch));
    TRY(kmeans(t, &batch, &settings, &set, &out->iterations));

    TRY(TASK_NEW(t, out->sizes, set.room));
    TRY(measure(t, &set, &batch, out));
    task_mark mark = task_take_mark(t);
    size_t slice = in_place ? SLICE_NUMBERS : divide_up(SLICE_CELLS, field->spec.size);
    for (size_t done = sampled; done < mask->count; done += slice) {
        size_t count = min_size(slice, mask->count - done);
        TRY(take_batch(t, field, in_place, rows + done, count, &batch));
        TRY(measure(t, &set, &batch, out));
        task_rewind(t, mark);
    }
    keep_populated(&set, out);
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}
