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

/* These replace a prepared query. This one multiplies each value by the inverse document frequency
 * of its index among the rows of `corpus`. */
status sparse_weigh_by_idf(task *t, const vector_view *view, row_mask corpus, const void **cells);
/* Keeps the `most` values that are farthest from zero. */
status sparse_keep_largest(task *t, size_t most, const void **cells);
