/* The distances. Code outside this folder asks a metric's row, and does not switch on its name. */
#pragma once

#include "core/compute/operations/dense.h"

/* These numbers are stored. */
typedef enum {
    DISTANCE_COSINE,
    DISTANCE_DOT,
    DISTANCE_EUCLID,
    DISTANCE_LEAF,
    DISTANCE_MANHATTAN,
    DISTANCE_COUNT
} distance;

/* In the order of the enum, as json_option_choice() takes them. */
#define DISTANCE_NAMES "Cosine Dot Euclid Leaf Manhattan"

typedef struct {
    const char *name;
    const struct vector_kind *kind;
    bool prefers_low; /* the score is a distance */
    /* The rest describes dense rows. */
    dense_formula formula;
    bool is_normalised; /* rows are stored at length 1 */
    /* The score follows from a product or a squared distance, which the int8 copy and indexes
     * approximate. */
    bool is_quantisable;
} metric;

const metric *metric_of(distance d);

static inline bool distance_prefers_low(distance d) {
    return metric_of(d)->prefers_low;
}

static inline const char *distance_name(distance d) {
    return metric_of(d)->name;
}
