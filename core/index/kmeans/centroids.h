/* Sets of centroids, and the nearest of them for each of many rows. */
#pragma once

#include "core/compute/compute.h"

typedef enum {
    NEAR_BY_DISTANCE,
    NEAR_BY_PRODUCT /* the highest inner product */
} nearness;

/* Each of `parts` sub-spaces has up to `room` centroids. */
typedef struct {
    size_t parts, size, room;
    size_t *counts;
    float *values; /* parts x room x size */
} centroid_set;

status centroid_set_create(task *t, size_t parts, size_t size, size_t room, centroid_set *out);

static inline float *centroid_at(const centroid_set *set, size_t part, size_t index) {
    return set->values + (part * set->room + index) * set->size;
}

/* Rows that kernels can read. Their copy on the GPU goes when the task finishes or rewinds. */
typedef struct {
    size_t rows, width;
    float *cells; /* fill them before the first use */
    block block;
} row_batch;

status row_batch_create(task *t, size_t rows, size_t width, row_batch *out);

static inline float *row_batch_at(const row_batch *batch, size_t row) {
    return batch->cells + row * batch->width;
}

typedef struct {
    centroid_shape shape;
    float *values;
} centroid_table;

/* The table of each part's centroids from first[part] on; NULL means from the start. */
status centroid_table_create(task *t, const centroid_set *set, const size_t *first, nearness by,
                             centroid_table *out);

/* Fills parts x rows labels, which count from the table's first centroid. */
status find_nearest_centroids(task *t, const centroid_table *table, const row_batch *batch,
                              size_t first_row, size_t rows, uint32_t *labels);

/* In float32, but from differences, so that equal pieces give exactly zero. */
float squared_distance(const float *a, const float *b, size_t size);
