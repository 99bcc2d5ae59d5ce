/* Search through an index: choose lists, scan them for candidates, and rescore those exactly. */
#pragma once

#include "core/index/ivf/ivf.h"

typedef struct {
    const ivf_index *index;
    const inverted_lists *lists;
    const vector_view *view;
    size_t rows; /* the lists cover these, and no later one is seen */
} indexed_rows;

typedef struct {
    top_query asked;
    size_t probes;
    size_t candidates; /* from asked.limit to asked.mask.count */
    size_t found;
} list_search;

/* Fills every query's hits, probing further where its lists hold too few. Reorders `searches`. */
status search_lists(task *t, const indexed_rows *rows, list_search *searches, size_t count);
