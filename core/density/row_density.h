/* Gaussian kernels and densities over the rows of a dense vector. */
#pragma once

#include "core/density/frame.h"
#include "core/segment/snapshot.h"

typedef struct row_samples {
    const vector_field *field;
    row_mask mask;
    const char *weight_key; /* a point weighs what its payload holds there; NULL: 1 */
    const uint32_t *rows;   /* NULL for the first `count` */
    size_t count;
    const double *bias; /* log2 of each one's weight; NULL for equal weights */
    double log2_weight; /* of them all */
    frame frame;
    kernel_method method;
} row_samples;

/* Sets `rows`, `count` and the weights, given the first three members. */
status row_samples_choose(task *t, row_samples *samples);
/* Sets `frame`, once the rows are chosen. */
status row_samples_frame(task *t, const matrix *bandwidth, row_samples *samples);

/* The queries are placed in the frame. Without any samples, a log density is minus infinity. */
status row_log_densities(task *t, const row_samples *samples, const double *queries, size_t count,
                         double *out);
status row_log_kernels(task *t, const row_samples *samples, const double *queries, size_t count,
                       float *out);
