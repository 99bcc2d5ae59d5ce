/* The steps of a k-means iteration that every back end takes alike. */
#pragma once

#include <math.h>

#include "core/compute/operations/index.h"

/* A back end whose compiler wants more qualifiers defines this first. */
#ifndef LLOYD_SHARED
#define LLOYD_SHARED static inline
#endif

/* In float32, but from differences, so that equal pieces give exactly zero. */
LLOYD_SHARED float squared_distance(const float *a, const float *b, size_t size) {
    enum { LANES = 8 };
    float sum = 0;
    size_t at = 0;
    if (size >= LANES) {
        float lanes[LANES] = {0};
        for (; at + LANES <= size; at += LANES) {
#ifndef __CUDACC__
#pragma GCC unroll 8
#endif
            for (size_t i = 0; i < LANES; i++) {
                lanes[i] += (a[at + i] - b[at + i]) * (a[at + i] - b[at + i]);
            }
        }
        sum = ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) +
              ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
    }
    for (; at < size; at++) {
        sum += (a[at] - b[at]) * (a[at] - b[at]);
    }
    return sum;
}

/* The mean of `count` centroids, in their first `width` dimensions. */
LLOYD_SHARED void centroid_mean(const float *centroids, size_t count, size_t size, size_t width,
                                double *mean) {
    for (size_t at = 0; at < width; at++) {
        mean[at] = 0;
    }
    for (size_t index = 0; index < count; index++) {
        for (size_t at = 0; at < width; at++) {
            mean[at] += centroids[index * size + at];
        }
    }
    for (size_t at = 0; at < width && count > 0; at++) {
        mean[at] /= (double)count;
    }
}

/* Where a centroid's bias is in a table. Its weights follow, CENTROID_PANEL apart. */
LLOYD_SHARED size_t centroid_place(centroid_shape shape, size_t part, size_t index) {
    size_t panel = part * shape.panels + index / CENTROID_PANEL;
    return panel * (shape.size + 1) * CENTROID_PANEL + index % CENTROID_PANEL;
}

/* Writes a centroid, or with NULL an unused place, into a table.
 *
 * Measured from the centroids' mean m, half the squared distance to c is, less what is the same for
 * every centroid, (c - m) . (c + m) / 2 - (c - m) . x. An offset shared by all rows then costs
 * little precision, where expanding about zero would cancel. */
LLOYD_SHARED void centroid_enter(const float *centroid, const double *mean, size_t size,
                                 float *place) {
    double bias = centroid ? 0 : INFINITY;
    for (size_t at = 0; at < size; at++) {
        double value = centroid ? centroid[at] : mean[at];
        float offset = (float)(value - mean[at]);
        place[(at + 1) * CENTROID_PANEL] = -offset;
        bias += offset * (value + mean[at]) / 2;
    }
    place[0] = (float)bias;
}

LLOYD_SHARED bool lloyd_uses_mini_batches(const lloyd_settings *s) {
    return s->window < s->rows;
}

LLOYD_SHARED size_t lloyd_windows(const lloyd_settings *s) {
    return (s->rows + s->window - 1) / s->window;
}

LLOYD_SHARED size_t lloyd_first_row(const lloyd_settings *s, size_t iteration) {
    size_t row = iteration % lloyd_windows(s) * s->window;
    return row < s->rows - s->window ? row : s->rows - s->window;
}

/* The inertia is estimated from so many rows at the start of the window. */
LLOYD_SHARED size_t lloyd_measured_rows(const lloyd_settings *s) {
    return lloyd_uses_mini_batches(s) ? 0 : s->window < 2048 ? s->window : 2048;
}

/* One cluster in one iteration. */
typedef struct {
    float *centroid;
    double *seen;
    double *sums; /* of its members; used up */
    double members;
} lloyd_cluster;

/* Moves a centroid to its rows' mean and a share of that step beyond, and returns what the mean
 * would take off the inertia. With mini-batches it takes in the rows of earlier iterations. */
LLOYD_SHARED double lloyd_move(const lloyd_settings *s, size_t iteration, lloyd_cluster c) {
    double earlier = lloyd_uses_mini_batches(s) ? *c.seen : 0;
    double seen = *c.seen = earlier + c.members;
    if (c.members == 0) {
        return 0;
    }
    double *mean = c.sums;
    double squared_length = 0;
    for (size_t at = 0; at < s->shape.size; at++) {
        mean[at] = (mean[at] + earlier * c.centroid[at]) / seen;
        squared_length += mean[at] * mean[at];
    }
    double scale = s->spherical && squared_length > 0 ? 1 / sqrt(squared_length) : 1;
    double overshoot = iteration + 1 < s->iterations ? s->overshoot : 0;
    double moved = 0;
    for (size_t at = 0; at < s->shape.size; at++) {
        float value = (float)(mean[at] * scale);
        double step = (double)value - c.centroid[at];
        moved += step * step;
        c.centroid[at] = (float)(value + overshoot * step);
    }
    return moved * c.members / scale;
}

/* Converged: an iteration took less than this share off the inertia. */
#define LLOYD_LEAST_GAIN 1e-4

/* `distances` is the sum over the measured rows, and `any_unseen` says that a cluster has had no
 * row. That makes it empty only once every row has had its turn. */
LLOYD_SHARED lloyd_outcome lloyd_judge(const lloyd_settings *s, size_t iteration, double gain,
                                       double distances, bool any_unseen) {
    lloyd_outcome outcome = {iteration + 1, LLOYD_GOING};
    size_t measured = lloyd_measured_rows(s);
    if (any_unseen && outcome.iterations % lloyd_windows(s) == 0) {
        outcome.stage = LLOYD_HAS_EMPTY;
    } else if (measured > 0 &&
               gain <= LLOYD_LEAST_GAIN * (distances * (double)s->window / (double)measured)) {
        outcome.stage = LLOYD_CONVERGED;
    }
    return outcome;
}
