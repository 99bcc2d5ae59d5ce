#include "core/vectors/vectors.h"

static const metric metrics[DISTANCE_COUNT] = {
    [DISTANCE_COSINE] = {"Cosine", &dense_vectors, .formula = DENSE_PRODUCT, .is_normalised = true,
                         .is_quantisable = true},
    [DISTANCE_DOT] = {"Dot", &dense_vectors, .formula = DENSE_PRODUCT, .is_quantisable = true},
    [DISTANCE_EUCLID] = {"Euclid", &dense_vectors, .prefers_low = true, .formula = DENSE_EUCLID,
                         .is_quantisable = true},
    [DISTANCE_LEAF] = {"Leaf", .kind = &leaf_vectors},
    [DISTANCE_MANHATTAN] = {"Manhattan", &dense_vectors, .prefers_low = true,
                            .formula = DENSE_MANHATTAN},
};

const metric *metric_of(distance d) {
    return &metrics[d];
}
