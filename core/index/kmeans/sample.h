/* Rows of a dense view, drawn at random and copied out for training. */
#pragma once

#include "core/index/kmeans/centroids.h"
#include "core/vectors/vectors.h"

/* All mask.count rows that pass. The first `shuffled` are a random sample, in random order. */
status shuffle_rows(task *t, const vector_view *view, const row_mask *mask, size_t shuffled,
                    uint64_t seed, uint32_t **out);

status gather_rows(task *t, const vector_view *view, const uint32_t *rows, size_t count,
                   row_batch *out);
