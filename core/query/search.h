/* The way in for every top-k search: it batches, and chooses between the index and a full scan. */
#pragma once

#include "core/segment/snapshot.h"

/* A zeroed one asks for the defaults. Without an index, every search is exact. */
typedef struct {
    bool exact;
    size_t probes, rescore;
} search_params;

typedef struct {
    const void *cells; /* prepared */
    row_mask mask;
    size_t limit; /* any; SIZE_MAX for every row */
    hit *hits;    /* out: the best first */
    size_t hit_count;
} search_query;

status search_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count);
