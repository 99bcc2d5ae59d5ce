/* Scores to which a shared leaf adds something other than 1. */
#pragma once

#include "core/vectors/vectors.h"

/* The sizes of some queries' leaves, as they were summed over all shards. */
typedef struct leaf_totals {
    size_t query_count;
    const uint32_t *leaves; /* both are queries x trees */
    const uint64_t *sizes;
} leaf_totals;

/* A shared leaf adds its tree's weight times the row's draws. */
typedef struct {
    const float *tree_weights; /* NULL for ones; finite, and not negative */
    const block *draws;        /* NULL for ones; for each chunk and the tail, as in a leaf_scan */
    /* That is divided by the number of trees, and by the draws of all the leaf's live rows. */
    bool is_share;
    row_mask live;
    const leaf_totals *totals; /* NULL counts the view's own rows */
} leaf_weighting;

/* The same rows, whose `top` and `scores` are weighted. The result lives in the task, borrows all
 * that it is given, and is not released. */
status leaf_weighted_view(task *t, const vector_view *plain, leaf_weighting weighting,
                          const vector_view **out);
/* For a weighted view: the draws of the live rows in each query's leaves, as queries x trees. */
status leaf_count_sizes(task *t, const vector_view *weighted, const uint32_t *leaves,
                        size_t query_count, uint64_t **sizes);
