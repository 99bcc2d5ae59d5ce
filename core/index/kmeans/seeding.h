/* k-means++: each new centroid is a row, drawn by its squared distance to the nearest so far. */
#pragma once

#include "core/base/random.h"
#include "core/index/kmeans/centroids.h"

/* Fills the set's free places from the first `rows` rows, stopping early in a part whose rows all
 * are centroids already. It starts a set and repairs one alike. */
status seed_centroids(task *t, const row_batch *batch, size_t rows, random_source *random,
                      centroid_set *set);
