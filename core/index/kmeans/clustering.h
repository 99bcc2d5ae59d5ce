/* k-means over a collection's rows, as a client asks for it. */
#pragma once

#include "core/index/kmeans/kmeans.h"
#include "core/segment/snapshot.h"
#include "core/vectors/vectors.h"

typedef struct {
    size_t count;
    float *centroids; /* count x size */
    uint32_t *sizes;  /* over every row that passes, as is the inertia; never zero */
    double inertia;   /* the sum of squared distances to the nearest centroid */
    size_t iterations;
} clustering;

/* Takes k, iterations, batch_size and seed from the options. Cosine rows cluster on the sphere. */
status cluster_rows(task *t, const vector_field *field, const row_mask *mask,
                    const kmeans_options *options, clustering *out);
