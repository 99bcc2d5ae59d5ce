#include "core/index/kmeans/clustering.h"

#include "core/base/clock.h"
#include "core/index/kmeans/sample.h"

/* Training on more rows than this moves the inertia by well under 1%. */
enum { ROWS_A_CENTROID = 256, LEAST_ROWS = 1 << 18, SLICE_CELLS = 1 << 23 };

static status measure(task *t, const centroid_set *set, const row_batch *batch, clustering *out) {
    centroid_table table;
    uint32_t *labels = NULL;
    TRY(TASK_RESERVE(t, labels, batch->rows));
    TRY(centroid_table_create(t, set, NULL, NEAR_BY_DISTANCE, &table));
    TRY(find_nearest_centroids(t, &table, batch, 0, batch->rows, labels));
    for (size_t row = 0; row < batch->rows; row++) {
        out->sizes[labels[row]]++;
        out->inertia +=
            squared_distance(row_batch_at(batch, row), centroid_at(set, 0, labels[row]), set->size);
    }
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

status cluster_rows(task *t, const vector_view *view, const row_mask *mask,
                    const kmeans_options *options, clustering *out) {
    if (mask->count == 0) {
        return fail(t, STATUS_INVALID, "k-means needs at least 1 point, and there are 0");
    }
    double start = clock_seconds();
    kmeans_options settings = *options;
    settings.parts = 1;
    settings.spherical = metric_of(view->distance)->is_normalised;
    size_t sampled =
        min_size(mask->count, max_size(LEAST_ROWS, multiply_sizes(options->k, ROWS_A_CENTROID)));
    uint32_t *rows = NULL;
    row_batch batch;
    centroid_set set;
    *out = (clustering){0};
    TRY(shuffle_rows(t, view, mask, sampled, options->seed, &rows));
    TRY(gather_rows(t, view, rows, sampled, &batch));
    TRY(kmeans(t, &batch, &settings, &set, &out->iterations));

    TRY(TASK_NEW(t, out->sizes, set.room));
    TRY(measure(t, &set, &batch, out));
    task_mark mark = task_take_mark(t);
    size_t slice = divide_up(SLICE_CELLS, view->size);
    for (size_t done = sampled; done < mask->count; done += slice) {
        TRY(gather_rows(t, view, rows + done, min_size(slice, mask->count - done), &batch));
        TRY(measure(t, &set, &batch, out));
        task_rewind(t, mark);
    }
    keep_populated(&set, out);
    t->engine_seconds += clock_seconds() - start;
    return STATUS_OK;
}
