/* Scores to which a shared leaf adds something other than 1. */
#pragma once

#include "core/vectors/vectors.h"

/* A shared leaf adds its tree's weight times the row's draws. */
typedef struct {
    const float *tree_weights; /* NULL for ones; finite, and not negative */
    const block *draws;        /* NULL for ones; for each chunk and the tail, as in a leaf_scan */
    /* That is divided by the number of trees, and by the draws of all the leaf's live rows. */
    bool is_share;
    row_mask live;
} leaf_weighting;

/* The same rows, whose `top` and `scores` are weighted. The result lives in the task, borrows all
 * that it is given, and is not released. */
status leaf_weighted_view(task *t, const vector_view *plain, leaf_weighting weighting,
                          const vector_view **out);
