/* The way in for every top-k search: it batches, and chooses between the index and a full scan. */
#pragma once

#include "core/index/index.h"

struct examples_source;

typedef struct search_query {
    const void *cells; /* prepared */
    row_mask mask;
    size_t limit; /* any; SIZE_MAX for every row */
    hit *hits;    /* out: the best first */
    size_t hit_count;
} search_query;

status search_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count);
/* The rows that score best by the source's rule. The query's cells are not read. */
status search_by_examples(task *t, const vector_field *field, const struct examples_source *source,
                          search_query *query);
