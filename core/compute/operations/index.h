/* The arithmetic of k-means and of inverted lists. */
#pragma once

#include "core/compute/block.h"
#include "core/compute/operations/datatype.h"

#define INDEX_OPERATIONS(X)                                                                        \
    X(NEAREST_CENTROID, nearest_centroid)                                                          \
    X(CENTROID_COSTS, centroid_costs) X(LLOYD, lloyd) X(LIST_SCAN, list_scan)

enum { CENTROID_PANEL = 16 };

/* A row is `parts` pieces of `size` values, and each part has centroids of its own: one part for
 * k-means, one for each PQ sub-space. A centroid is an affine cost, bias + weights . piece, and the
 * nearest has the lowest. A table holds, part after part, panels of 16 centroids: their 16 biases,
 * then 16 weights for each dimension. Unused places have an infinite bias. */
typedef struct {
    size_t parts, size, panels;
} centroid_shape;

static inline size_t centroid_table_floats(centroid_shape shape) {
    return shape.parts * shape.panels * (shape.size + 1) * CENTROID_PANEL;
}

/* Block 0 holds the rows. Or it holds their uint32_t numbers in a float32 table, whose chunks are
 * the blocks that follow, so that rows which are resident already need no second copy. */
typedef struct {
    bool is_numbered;
    size_t chunk_shift;
} row_source;

static inline const float *source_row(const block *blocks, row_source source, size_t width,
                                      size_t row) {
    if (!source.is_numbered) {
        return (const float *)blocks[0].data + row * width;
    }
    size_t number = ((const uint32_t *)blocks[0].data)[row];
    size_t chunk = number >> source.chunk_shift;
    return (const float *)blocks[1 + chunk].data + (number - (chunk << source.chunk_shift)) * width;
}

/* The lower centroid wins a tie. */
typedef struct {
    centroid_shape shape;
    row_source source;
    const float *table;
    const double *means; /* parts x size: of each part's centroids */
    size_t first_row, rows;
    uint32_t *labels;       /* parts x rows */
    float *distances;       /* the same, or NULL: squared, to the nearest of `centroids` */
    const float *centroids; /* parts x (panels x 16) x size; only for the distances */
} nearest_centroid_arguments;

/* Block 0 is a table of one part. */
typedef struct {
    centroid_shape shape;
    const float *queries;
    size_t query_count;
    float *costs; /* queries x panels x 16 */
} centroid_costs_arguments;

typedef struct {
    centroid_shape shape;
    size_t room;         /* for centroids, in each part */
    size_t rows, window; /* in all, and in one iteration */
    size_t iterations;   /* of the whole training; the last does not overshoot */
    double overshoot;
    bool spherical;
} lloyd_settings;

typedef struct {
    float *centroids; /* parts x room x size */
    double *seen;     /* by cluster: the rows that its centroid is the mean of */
} lloyd_state;

typedef enum { LLOYD_GOING, LLOYD_CONVERGED, LLOYD_HAS_EMPTY } lloyd_stage;

typedef struct {
    size_t iterations; /* done, of the whole training */
    lloyd_stage stage;
} lloyd_outcome;

/* Iterations of k-means (see lloyd.h), up to the first whose outcome is not LLOYD_GOING. A
 * cluster's members are summed in the order of the rows, so the result is reproducible. */
typedef struct {
    lloyd_settings settings;
    row_source source;
    const size_t *counts; /* of centroids in each part */
    size_t first_iteration, end_iteration;
    lloyd_state before, after; /* apart; the output is the second's centroids */
    lloyd_outcome *outcome;
} lloyd_arguments;

/* A list is stored in groups of 32 rows: byte 0 of each row's code, then byte 1, and so on. With 4
 * bits, byte b has part 2b in its low half. Places past the end of a list have no row. */
enum { GROUP_ROWS = 32 };
#define LIST_NO_ROW UINT32_MAX
#define LIST_NO_MASK SIZE_MAX

/* A code quantises a row less its list's centroid. Part p covers the dimensions from
 * p * size / parts, padded with zeros to part_size. */
typedef struct {
    size_t size;
    size_t parts; /* zero: no codes, and the scan reads the rows themselves */
    size_t part_size, bits;
    bool by_product; /* the cost is minus the inner product; otherwise the squared distance */
} code_shape;

static inline size_t code_bytes(code_shape shape) {
    return divide_up(shape.parts * shape.bits, 8);
}

/* Lays out `cells`, less `centroid` unless it is NULL, as parts x part_size. */
static inline void code_target(code_shape shape, const float *cells, const float *centroid,
                               float *target) {
    if (centroid && shape.parts * shape.part_size == shape.size) {
        for (size_t at = 0; at < shape.size; at++) {
            target[at] = cells[at] - centroid[at];
        }
        return;
    }
    for (size_t part = 0, at = 0; part < shape.parts; part++) {
        for (size_t i = 0; i < shape.part_size; i++) {
            bool inside = (at + 1) * shape.parts <= (part + 1) * shape.size;
            *target++ = inside ? cells[at] - (centroid ? centroid[at] : 0) : 0;
            at += inside;
        }
    }
}

/* Then each segment's rows and codes; then masks and chunks, where the arguments say. */
enum {
    LIST_BLOCK_CENTROIDS, /* lists x size */
    LIST_BLOCK_CODEBOOKS, /* parts x part_size x (1 << bits) */
    LIST_BLOCK_SEGMENTS
};

typedef struct {
    size_t wanted;     /* candidates */
    size_t first_key;  /* the sum of `wanted` before it */
    size_t mask_block; /* or LIST_NO_MASK */
    const float *cells;
    const uint32_t *lists; /* to probe, the nearest first */
    size_t list_count;
} list_query;

/* Finds each query's lowest dense_key(DENSE_COST, cost, row), in any order, and fills the places
 * that are left with DENSE_NO_KEY. Without codes, a distance has its root taken. */
typedef struct {
    code_shape shape;
    size_t rows; /* later ones do not pass */
    size_t segment_count;
    const uint32_t *const *starts;         /* for each segment, each list's first group */
    size_t first_chunk_block, chunk_shift; /* the rows come last, if there are no codes */
    const list_query *queries;
    size_t query_count;
    uint64_t *keys;
    enum datatype datatype; /* of those rows */
} list_scan_arguments;
