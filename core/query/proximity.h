/* What a shared leaf adds to a score, where that is not simply 1. */
#pragma once

#include "core/json/json.h"
#include "core/segment/snapshot.h"

/* The options that proximity_parse() reads. */
#define PROXIMITY_OPTIONS "proximity in_bag tree_weights"

enum { PROXIMITY_COUNT, PROXIMITY_LEAF_SIZE, PROXIMITY_GAP, PROXIMITY_KINDS };

/* NULL stands for the vector's plain score. */
typedef struct proximity {
    int kind;
    const char *in_bag; /* NULL unless it is PROXIMITY_GAP */
    const float *tree_weights;
    size_t weight_count;
    const struct leaf_totals *totals; /* on a shard, which cannot count the whole leaves */
} proximity;

/* Reads the options from `params`, which may be NULL, or else from `options`. */
status proximity_parse(task *t, const json *options, const json *params, const proximity **out);
bool proximity_equals(const proximity *a, const proximity *b);

/* Refuses one that does not suit the vector. */
status proximity_check(task *t, const vector_spec *spec, const proximity *p);

/* The field's rows, as a view whose `top` and `scores` give that proximity. */
status proximity_view(task *t, const vector_field *field, const proximity *p,
                      const vector_view **out);
