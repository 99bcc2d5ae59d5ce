/* The one k-means: for the route, for inverted lists, and for all PQ sub-spaces together. */
#pragma once

#include "core/base/progress.h"
#include "core/index/kmeans/centroids.h"

typedef struct {
    size_t k;
    size_t parts;      /* a row is this many pieces, each clustered by itself */
    size_t iterations; /* at most */
    size_t batch_size; /* rows in an iteration; zero for all */
    /* Below 1: how far past its mean a centroid moves, as a share of its step, in all but the last
     * iteration. Rows without clusters, such as residuals, then settle in about half as many. */
    double overshoot;
    uint64_t seed;
    bool spherical; /* centroids have length 1 */
    progress progress;
} kmeans_options;

/* The rows must be in random order, and there must be one. A part with fewer than k distinct
 * pieces gets fewer centroids. A seed gives the same result however many threads there are. */
status kmeans(task *t, const row_batch *batch, const kmeans_options *options, centroid_set *out,
              size_t *iterations);
