/* The inside of multi_vectors. A row's numbers are its vectors, one after another. */
#pragma once

#include "core/vectors/ragged/rows.h"

/* Kernels see a part's vectors in chunks of 1 << multi_chunk_shift(), whatever their rows. */
typedef struct {
    ragged_part rows;
    struct compute *compute;
    size_t chunk_count;
    uint64_t chunk_ids[];
} multi_part;

size_t multi_chunk_shift(size_t size);

/* See vector_kind for what these promise. */
status multi_top(task *t, const vector_view *view, const top_query *queries, size_t count);
status multi_scores(task *t, const vector_view *view, const score_request *request);
