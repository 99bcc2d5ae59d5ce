/* Sparse vectors. A row's numbers are its indices, rising, and then as many values. */
#pragma once

#include "core/vectors/vectors.h"

typedef struct {
    size_t count;
    uint32_t *indices;
    float *values;
} sparse_row;

static inline sparse_row sparse_row_of(span numbers) {
    size_t count = numbers.size / (sizeof(uint32_t) + sizeof(float));
    return (sparse_row){count, (uint32_t *)numbers.data, (float *)numbers.data + count};
}

/* The cells of a row with room for `count` entries. */
status sparse_create_row(task *t, size_t count, span **cells);

typedef struct {
    uint32_t index;
    float value;
} sparse_entry;

/* The cells of a row in which each index has the sum of its entries. It reorders them. */
status sparse_sum_entries(task *t, sparse_entry *entries, size_t count, span **cells);

/* Adds to one count for each of a query's indices, and then to that of the empty rows. */
status sparse_count_documents(task *t, const vector_view *rows, row_mask corpus, const void *cells,
                              size_t *counts);
/* These replace a prepared query. This one multiplies each value by the inverse document frequency
 * of its index, given those counts among so many rows. */
status sparse_weigh_by_idf(task *t, size_t rows, const size_t *counts, const void **cells);
/* Keeps the `most` values that are farthest from zero. */
status sparse_keep_largest(task *t, size_t most, const void **cells);
