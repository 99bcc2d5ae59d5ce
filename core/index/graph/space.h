/* The space that a graph's points lie in: the rows less their centre, scaled to a typical length of
 * one, padded and rotated. In it, every distance is a cost of the form in graph_loops.h. */
#pragma once

#include "core/base/task.h"
#include "core/cpu/index/graph_loops.h"
#include "core/vectors/metric.h"

typedef struct {
    const graph_loops *loops;
    const metric *metric;
    size_t row_size, size;
    const float *centre; /* row_size */
    double unit;         /* one over the rows' typical distance from the centre */
    double row_length;   /* typical */
    const float *signs;  /* for the rotation */
} graph_space;

/* Otherwise a cost is half a squared distance, less the same amount for every point. */
static inline bool space_is_of_products(const graph_space *s) {
    return s->metric->formula == DENSE_PRODUCT && !s->metric->is_normalised;
}

/* Sets all but the centre and the two lengths. */
status space_start(task *t, distance d, size_t row_size, uint64_t seed, graph_space *out);

/* `spare` holds `size` floats in both. */

/* Makes a node that has no edges. */
void space_place_row(const graph_space *s, const float *row, float *spare, graph_node *node);
void space_place_query(const graph_space *s, const float *row, float *spare, graph_query *query);
