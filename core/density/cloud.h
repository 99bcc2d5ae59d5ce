/* Weighted samples, sorted into tiles of near neighbours so that far tiles can be skipped. */
#pragma once

#include "core/density/arena.h"

/* Rows of coordinates, placed in their frames. */
typedef struct {
    size_t count, axes;
    size_t position_axes; /* the first so many; the rest are the mark */
    double *coordinates;
    double *weights; /* positive */
} sample_set;

typedef struct {
    size_t count;
    cloud_shape shape;
    block block;
    double weight;       /* of all samples, the heaviest being 1 */
    double log2_unit;    /* of the heaviest's own weight */
    double longest_mark; /* squared */
} cloud;

/* An order in which each run of `run` samples lies close together. Weights are not read. */
status order_by_nearness(task *t, const sample_set *samples, size_t run, uint32_t **order);

status cloud_build(task *t, arena *home, const sample_set *samples, cloud *out);

/* log2 of the sum of a non-empty cloud's terms, along its first `axes` axes, at each target. */
status cloud_sum(task *t, const cloud *c, size_t axes, const double *targets, size_t count,
                 double *out);
