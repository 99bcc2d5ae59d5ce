/* A forest that sends rows of features to leaves. It never changes once it has been read. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/matrix.h"

enum { NODE_MISSING_GOES_RIGHT = 1, NODE_CATEGORICAL = 2 };

/* Nodes keep their places in the model file, since a leaf's number is its place in its tree. A leaf
 * is its own left and right child. */
typedef struct {
    uint32_t children[2]; /* left, right */
    uint32_t feature : 30, flags : 2;
    union {
        float threshold;     /* smaller values go left */
        uint32_t categories; /* index of a count, then as many rising categories, which go right */
    };
} forest_node;

enum { FOREST_MOST_FEATURES = (1 << 30) - 1, FOREST_CATEGORIES_END = 1 << 24 };

typedef struct {
    size_t trees, features;
    buffer roots;      /* size_t: where each tree begins in `nodes` */
    buffer nodes;      /* forest_node */
    buffer categories; /* uint32_t */
} forest_model;

/* Reads the first `trees` trees of an XGBoost JSON model. The caller owns the result. */
status xgboost_read(task *t, span text, size_t trees, forest_model **out);
status xgboost_read_size(task *t, span text, size_t *trees, size_t *features);

void forest_model_destroy(forest_model *model);
/* `leaves` has room for a row of model->trees for each row of model->features. */
status forest_model_apply(task *t, const forest_model *model, const matrix *features,
                          uint32_t *leaves);
