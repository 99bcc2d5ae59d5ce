/* Rows of a dense view, drawn at random and copied out for training. */
#pragma once

#include "core/index/kmeans/centroids.h"
#include "core/vectors/vectors.h"

/* The `count` rows that pass from `first_row` on. The first `shuffled` are a random sample, in
 * random order. */
status shuffle_rows_from(task *t, const row_mask *mask, size_t first_row, size_t count,
                         size_t shuffled, uint64_t seed, uint32_t **out);

static inline status shuffle_rows(task *t, const row_mask *mask, size_t shuffled, uint64_t seed,
                                  uint32_t **out) {
    return shuffle_rows_from(t, mask, 0, mask->count, shuffled, seed, out);
}

status gather_rows(task *t, const vector_view *view, const uint32_t *rows, size_t count,
                   row_batch *out);
