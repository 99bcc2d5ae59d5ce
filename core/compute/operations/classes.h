/* Statistics of scores by class, taken where the scores are computed. */
#pragma once

#include "core/compute/block.h"

#define CLASS_OPERATIONS(X) X(CLASS_TOTALS, class_totals)

/* Every back end adds a run in this many interleaved sums, and then folds those in halves, so the
 * totals agree bit for bit. */
enum { CLASS_LANES = 32 };

/* Some members of one class. */
typedef struct {
    uint32_t first, count;
} class_run;

typedef struct {
    double sum, sum_squares, max;
} class_total;

/* Runs a scores operation on all but the last of the call's blocks, into scratch. The last block
 * holds the members: uint32_t columns of those scores. The output is queries x runs class_total. */
typedef struct {
    bool of_leaves;
    const void *scores; /* leaf_scores_arguments or dense_scores_arguments */
    size_t query_count, row_count;
    const class_run *runs;
    size_t run_count;
} class_totals_arguments;
