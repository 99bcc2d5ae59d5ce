/* Sets of centroids, and the nearest of them for each of many rows. */
#pragma once

#include "core/compute/compute.h"
#include "core/vectors/vectors.h"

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
    float *cells; /* fill them before the first use; NULL if the rows are numbered */
    block block;  /* of the cells, or of the numbers */
    row_source source;
    const block *blocks; /* as a call names them: that one, then any chunks */
    size_t block_count;
} row_batch;

status row_batch_create(task *t, size_t rows, size_t width, row_batch *out);
/* These rows of a dense view, read in place. The numbers must last as long as the batch. */
status row_batch_of_view(task *t, const vector_view *view, const uint32_t *rows, size_t count,
                         row_batch *out);

static inline const float *row_batch_read(const row_batch *batch, size_t row) {
    return source_row(batch->blocks, batch->source, batch->width, row);
}

/* For filling the cells. */
static inline float *row_batch_at(const row_batch *batch, size_t row) {
    return batch->cells + row * batch->width;
}

typedef struct {
    centroid_shape shape;
    float *values;
    double *means; /* parts x size */
} centroid_table;

/* The table of each part's centroids from first[part] on; NULL means from the start. */
status centroid_table_create(task *t, const centroid_set *set, const size_t *first, nearness by,
                             centroid_table *out);

/* Fills parts x rows labels, which count from the table's first centroid. */
status find_nearest_centroids(task *t, const centroid_table *table, const row_batch *batch,
                              size_t first_row, size_t rows, uint32_t *labels);

/* Each array is parts x rows. */
typedef struct {
    uint32_t *labels;
    float *distances; /* squared */
} nearest_centroids;

/* For the batch's first rows, the nearest of each part's centroids from first[part] on, or with
 * NULL of all. Labels count from there. A part that has none gets values of no meaning. */
status measure_nearest_centroids(task *t, const centroid_set *set, const size_t *first,
                                 const row_batch *batch, size_t rows, nearest_centroids out);
