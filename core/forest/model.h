/* A forest that sends rows of features to leaves. It never changes once it has been read. */
#pragma once

#include "core/base/matrix.h"
#include "core/forest/schema.h"

enum { NODE_MISSING_GOES_RIGHT = 1, NODE_CATEGORICAL = 2, NODE_ZERO_IS_MISSING = 4 };

/* A leaf is its own left child, and has a threshold of NaN, which sends nothing right. */
typedef struct {
    uint32_t left; /* counted from the tree's root; the right child follows it */
    uint32_t feature : 29, flags : 3;
    union {
        double threshold;  /* smaller values go left */
        size_t categories; /* index of a count, then as many rising categories, which go right */
    };
} forest_node;

enum { FOREST_MOST_FEATURES = (1 << 29) - 1 };

/* LightGBM takes any value this near to zero for zero. */
#define FOREST_ZERO ((double)1e-35F)

typedef struct {
    size_t trees, features;
    number_kind cells;   /* XGBoost compares floats, and LightGBM doubles */
    double least_code;   /* a smaller value is no category; of a larger, the fraction is cut off */
    double missing;      /* a value that counts as NaN; or NaN itself */
    buffer roots;        /* size_t: where each tree begins in `nodes` */
    buffer nodes;        /* forest_node */
    buffer leaf_numbers; /* uint32_t, by node: what the model's library calls that leaf */
    buffer categories;   /* uint32_t */
    feature_schema schema;
} forest_model;

void forest_model_destroy(forest_model *model);
size_t forest_model_bytes(const forest_model *model);
/* `features` has rows of model->features cells of the model's kind, and `leaves` has room for as
 * many rows of model->trees. Cells that hold the model's missing value become NaN. */
status forest_model_apply(task *t, const forest_model *model, matrix *features, uint32_t *leaves);
