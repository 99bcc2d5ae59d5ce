/* Sums of kernels over positions alone: occupancy, and the density of spikes. */
#pragma once

#include "core/density/cloud.h"

typedef struct {
    const cloud *cloud; /* not empty */
    double log2_weight; /* finite; multiplies each of its terms */
} position_source;

typedef struct {
    const position_source *sources;
    size_t source_count;
    size_t axes;
    const double *targets;
    size_t target_count;
} position_sum_request;

/* log2 of the sum of all the sources' terms at each target, by whichever way is cheapest. */
status position_sum(task *t, const position_sum_request *request, double *out);
/* The same without a lattice, so the axes may include those of the marks. */
status position_sum_directly(task *t, const position_sum_request *request, double *out);
