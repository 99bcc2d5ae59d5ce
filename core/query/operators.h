/* What runs each kind of node. Only this folder includes it. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/query/query.h"

/* What the nodes of one query_rank() share. */
typedef struct {
    const snapshot *snapshot;
    const uint64_t *allowed; /* the slots that sources may choose from; NULL: all */
    size_t held_points;
} query_context;

/* A node calls this before it makes room for points, to keep the run within max-results. */
status query_hold(task *t, query_context *run, size_t points);

/* The points that a source may choose from, as a bitmap over slots or a mask over rows. */
status query_choices(task *t, const query_context *run, const filter *wanted,
                     const id_list *excluded, const uint64_t **slots, size_t *count);
status query_choice_rows(task *t, const query_context *run, const vector_field *field,
                         const filter *wanted, const id_list *excluded, row_mask *out);

/* Takes one ranking for each of the node's inputs. */
typedef status query_operator(task *t, query_context *run, const query_node *node,
                              const ranking *inputs, ranking *out);

/* These make a new list. They leave their scratch in the task, for the caller to free. */
query_operator run_nearest, run_examples, run_text, run_ids, run_id_order, run_value_order;
query_operator run_sample, run_fusion, run_formula;
/* These shorten or reorder their one input, in place. */
query_operator run_threshold, run_diversify, run_skip;

/* Fills one ranking for each of some nearest sources. */
status run_nearest_together(task *t, query_context *run, const query_node *const *nodes,
                            size_t count, ranking *const *out);

/* Where scores are combined, Qdrant negates a distance, and squares it first if it is Euclidean. */
static inline double similarity(const metric *m, double score) {
    if (!m->prefers_low) {
        return score;
    }
    return m->formula == DENSE_EUCLID ? -score * score : -score;
}

/* Sorting needs an order and JSON a number, whatever overflowed. */
static inline float finite_score(double score) {
    return isnan(score) || score < -FLT_MAX ? -FLT_MAX : score > FLT_MAX ? FLT_MAX : (float)score;
}
