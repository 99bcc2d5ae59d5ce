/* The way in for every top-k search: it batches, and chooses between the index and a full scan. */
#pragma once

#include "core/index/index.h"

typedef struct {
    const void *cells; /* prepared */
    row_mask mask;
    size_t limit; /* any; SIZE_MAX for every row */
    hit *hits;    /* out: the best first */
    size_t hit_count;
} search_query;

status search_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count);
