#include "core/index/kmeans/centroids.h"

#include <math.h>

#include "core/compute/crossovers.h"

/* A call is short enough for queries to pass between two, and its labels fit the GPU's scratch. */
static const size_t CALL_PRODUCTS = (size_t)1 << 34;
enum { CALL_LABELS = 1 << 22, LANES = 8 };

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

status row_batch_create(task *t, size_t rows, size_t width, row_batch *out) {
    resident_block *resident = NULL;
    *out = (row_batch){.rows = rows, .width = width};
    TRY(TASK_RESERVE(t, out->cells, multiply_sizes(rows, width)));
    TRY(TASK_NEW(t, resident, 1));
    *resident = (resident_block){t->runtime->compute, compute_new_id()};
    out->block = (block){resident->id, resident->id, out->cells, rows * width * sizeof(float), 0};
    return task_defer(t, forget_block, resident);
}

/* Measured from the centroids' mean m, half the squared distance to c is, less what is the same for
 * every centroid, (c - m) . (c + m) / 2 - (c - m) . x. An offset shared by all rows then costs
 * little precision, where expanding about zero would cancel. */
static void fill_part(const centroid_set *set, const float *centroids, size_t count, nearness by,
                      double *mean, float *panels) {
    size_t size = set->size;
    memset(mean, 0, size * sizeof *mean);
    for (size_t index = 0; index < count; index++) {
        for (size_t at = 0; at < size; at++) {
            mean[at] += centroids[index * size + at];
        }
    }
    for (size_t at = 0; at < size; at++) {
        mean[at] /= (double)max_size(count, 1);
    }
    for (size_t index = 0; index < count; index++) {
        float *lines =
            panels + index / CENTROID_PANEL * (size + 1) * CENTROID_PANEL + index % CENTROID_PANEL;
        double bias = 0;
        for (size_t at = 0; at < size; at++) {
            double value = centroids[index * size + at];
            float offset = (float)(value - mean[at]);
            lines[(at + 1) * CENTROID_PANEL] = -offset;
            bias += offset * (value + mean[at]) / 2;
        }
        lines[0] = by == NEAR_BY_DISTANCE ? (float)bias : 0;
    }
}

status centroid_table_create(task *t, const centroid_set *set, const size_t *first, nearness by,
                             centroid_table *out) {
    size_t most = 1;
    for (size_t part = 0; part < set->parts; part++) {
        most = max_size(most, set->counts[part] - (first ? first[part] : 0));
    }
    out->shape = (centroid_shape){set->parts, set->size, divide_up(most, CENTROID_PANEL)};
    size_t panel_floats = (set->size + 1) * CENTROID_PANEL;
    double *mean = NULL;
    TRY(TASK_RESERVE(t, mean, set->size));
    TRY(TASK_NEW(t, out->values, centroid_table_floats(out->shape)));
    for (size_t i = 0; i < set->parts * out->shape.panels * CENTROID_PANEL; i++) {
        out->values[i / CENTROID_PANEL * panel_floats + i % CENTROID_PANEL] = INFINITY;
    }
    for (size_t part = 0; part < set->parts; part++) {
        size_t from = first ? first[part] : 0;
        fill_part(set, centroid_at(set, part, from), set->counts[part] - from, by, mean,
                  out->values + part * out->shape.panels * panel_floats);
    }
    return STATUS_OK;
}

status find_nearest_centroids(task *t, const centroid_table *table, const row_batch *batch,
                              size_t first_row, size_t rows, uint32_t *labels) {
    size_t parts = table->shape.parts;
    size_t products = centroid_table_floats(table->shape);
    size_t slice = min_size(rows, min_size(CALL_PRODUCTS / products, CALL_LABELS / parts) + 1);
    task_mark mark = task_take_mark(t);
    nearest_centroid_arguments a = {.shape = table->shape, .table = table->values};
    TRY(TASK_RESERVE(t, a.labels, slice * parts));
    for (size_t done = 0; done < rows; done += slice) {
        a.first_row = first_row + done;
        a.rows = min_size(slice, rows - done);
        TRY(compute_run(t, &(kernel_call){.op = OP_NEAREST_CENTROID,
                                          .blocks = &batch->block,
                                          .block_count = 1,
                                          .nearest_centroid = &a,
                                          .output = a.labels,
                                          .output_bytes = a.rows * parts * sizeof *labels,
                                          .cpu_seconds = (double)(a.rows * products) *
                                                         SECONDS_A_CENTROID_PRODUCT}));
        for (size_t part = 0; part < parts; part++) {
            memcpy(labels + part * rows + done, a.labels + part * a.rows, a.rows * sizeof *labels);
        }
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

float squared_distance(const float *a, const float *b, size_t size) {
    float sum = 0;
    size_t at = 0;
    if (size >= LANES) {
        float lanes[LANES] = {0};
        for (; at + LANES <= size; at += LANES) {
            _Pragma("GCC unroll 8") for (size_t i = 0; i < LANES; i++) {
                lanes[i] += (a[at + i] - b[at + i]) * (a[at + i] - b[at + i]);
            }
        }
        sum = ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) +
              ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
    }
    for (; at < size; at++) {
        sum += (a[at] - b[at]) * (a[at] - b[at]);
    }
    return sum;
}
