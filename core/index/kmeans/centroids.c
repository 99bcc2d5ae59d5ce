#include "core/index/kmeans/centroids.h"

#include "core/compute/crossovers.h"
#include "core/compute/operations/lloyd.h"
#include "core/vectors/dense/rows.h"

/* A call is short enough for queries to pass between two, and its labels fit the GPU's scratch. */
static const size_t CALL_PRODUCTS = (size_t)1 << 34;
enum { CALL_LABELS = 1 << 22 };

status centroid_set_create(task *t, size_t parts, size_t size, size_t room, centroid_set *out) {
    *out = (centroid_set){.parts = parts, .size = size, .room = room};
    TRY(TASK_NEW(t, out->counts, parts));
    return TASK_NEW(t, out->values, multiply_sizes(parts * size, room));
}

typedef struct {
    compute *compute;
    uint64_t id;
} resident_block;

static void forget_block(void *object) {
    const resident_block *resident = object;
    compute_forget_block(resident->compute, resident->id);
}

/* Makes the batch's own block, and room for `chunks` more after it. */
static status make_blocks(task *t, const void *data, size_t bytes, size_t chunks, row_batch *batch,
                          block **blocks) {
    resident_block *resident = NULL;
    TRY(TASK_NEW(t, resident, 1));
    TRY(TASK_RESERVE(t, *blocks, 1 + chunks));
    *resident = (resident_block){t->runtime->compute, compute_new_id()};
    batch->block = **blocks = (block){resident->id, resident->id, data, bytes, 0};
    batch->blocks = *blocks;
    batch->block_count = 1 + chunks;
    return task_defer(t, forget_block, resident);
}

status row_batch_create(task *t, size_t rows, size_t width, row_batch *out) {
    block *blocks = NULL;
    *out = (row_batch){.rows = rows, .width = width};
    TRY(TASK_RESERVE(t, out->cells, multiply_sizes(rows, width)));
    return make_blocks(t, out->cells, rows * width * sizeof(float), 0, out, &blocks);
}

status row_batch_of_view(task *t, const vector_view *view, const uint32_t *rows, size_t count,
                         row_batch *out) {
    const dense_layout *layout = &dense_view_of(view)->layout;
    block *blocks = NULL;
    *out = (row_batch){.rows = count, .width = view->size, .source = {true, layout->chunk_shift}};
    TRY(make_blocks(t, rows, count * sizeof *rows, layout->chunk_count, out, &blocks));
    dense_cell_blocks(view, blocks + 1);
    return STATUS_OK;
}

static size_t first_of(const size_t *first, size_t part) {
    return first ? first[part] : 0;
}

status centroid_table_create(task *t, const centroid_set *set, const size_t *first, nearness by,
                             centroid_table *out) {
    size_t most = 1;
    for (size_t part = 0; part < set->parts; part++) {
        most = max_size(most, set->counts[part] - first_of(first, part));
    }
    out->shape = (centroid_shape){set->parts, set->size, divide_up(most, CENTROID_PANEL)};
    TRY(TASK_RESERVE(t, out->means, set->parts * set->size));
    TRY(TASK_RESERVE(t, out->values, centroid_table_floats(out->shape)));
    for (size_t part = 0; part < set->parts; part++) {
        const float *centroids = centroid_at(set, part, first_of(first, part));
        size_t count = set->counts[part] - first_of(first, part);
        double *mean = out->means + part * set->size;
        centroid_mean(centroids, count, set->size, set->size, mean);
        for (size_t index = 0; index < out->shape.panels * CENTROID_PANEL; index++) {
            float *place = out->values + centroid_place(out->shape, part, index);
            centroid_enter(index < count ? centroids + index * set->size : NULL, mean, set->size,
                           place);
            if (index < count && by == NEAR_BY_PRODUCT) {
                place[0] = 0;
            }
        }
    }
    return STATUS_OK;
}

/* Does what `whole` asks in calls of bounded size. */
static status run_in_slices(task *t, const row_batch *batch,
                            const nearest_centroid_arguments *whole) {
    size_t parts = whole->shape.parts;
    size_t products = centroid_table_floats(whole->shape);
    size_t most = min_size(CALL_PRODUCTS / max_size(products, 1), CALL_LABELS / max_size(parts, 1));
    size_t slice = min_size(whole->rows, most + 1);
    task_mark mark = task_take_mark(t);
    nearest_centroid_arguments a = *whole;
    TRY(TASK_RESERVE(t, a.labels, slice * parts));
    if (whole->distances) {
        TRY(TASK_RESERVE(t, a.distances, slice * parts));
    }
    for (size_t done = 0; done < whole->rows; done += slice) {
        a.first_row = whole->first_row + done;
        a.rows = min_size(slice, whole->rows - done);
        TRY(compute_run(t, &(kernel_call){.op = OP_NEAREST_CENTROID,
                                          .blocks = batch->blocks,
                                          .block_count = batch->block_count,
                                          .nearest_centroid = &a,
                                          .output = a.labels,
                                          .output_bytes = a.rows * parts * sizeof *a.labels,
                                          .cpu_seconds = (double)(a.rows * products) *
                                                         SECONDS_A_CENTROID_PRODUCT}));
        for (size_t part = 0; part < parts; part++) {
            size_t place = part * whole->rows + done;
            memcpy(whole->labels + place, a.labels + part * a.rows, a.rows * sizeof *a.labels);
            if (whole->distances) {
                memcpy(whole->distances + place, a.distances + part * a.rows,
                       a.rows * sizeof *a.distances);
            }
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

static nearest_centroid_arguments arguments_for(const centroid_table *table, const row_batch *batch,
                                                size_t rows) {
    return (nearest_centroid_arguments){.shape = table->shape,
                                        .source = batch->source,
                                        .table = table->values,
                                        .means = table->means,
                                        .rows = rows};
}

status find_nearest_centroids(task *t, const centroid_table *table, const row_batch *batch,
                              size_t first_row, size_t rows, uint32_t *labels) {
    nearest_centroid_arguments a = arguments_for(table, batch, rows);
    a.first_row = first_row;
    a.labels = labels;
    return run_in_slices(t, batch, &a);
}

status measure_nearest_centroids(task *t, const centroid_set *set, const size_t *first,
                                 const row_batch *batch, size_t rows, nearest_centroids out) {
    task_mark mark = task_take_mark(t);
    centroid_table table;
    float *centroids = NULL;
    TRY(centroid_table_create(t, set, first, NEAR_BY_DISTANCE, &table));
    size_t part_floats = table.shape.panels * CENTROID_PANEL * set->size;
    TRY(TASK_NEW(t, centroids, set->parts * part_floats));
    for (size_t part = 0; part < table.shape.parts; part++) {
        size_t from = first_of(first, part);
        memcpy(centroids + part * part_floats, centroid_at(set, part, from),
               (set->counts[part] - from) * set->size * sizeof *centroids);
    }
    nearest_centroid_arguments a = arguments_for(&table, batch, rows);
    a.labels = out.labels;
    a.distances = out.distances;
    a.centroids = centroids;
    TRY(run_in_slices(t, batch, &a));
    task_rewind(t, mark);
    return STATUS_OK;
}
