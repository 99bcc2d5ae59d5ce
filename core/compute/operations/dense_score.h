/* What every back end must compute alike: the score, the order of hits, and the screen's floor. */
#pragma once

#include <math.h>

#include "core/compute/operations/dense.h"
#include "core/compute/operations/dense_cells.h"

/* The canonical order. In double precision, lane j adds the terms of dimensions j, j + 8, ... in
 * turn. Then lane j takes in lane j + 4, then j + 2, then j + 1. A product of two floats is exact
 * as a double, so an inner product may fuse its additions; a squared difference may not. */
enum { DENSE_LANES = 8 };

DENSE_SHARED double dense_term(dense_formula formula, float a, float b) {
    double difference = (double)a - (double)b;
    switch (formula) {
    case DENSE_EUCLID: return difference * difference;
    case DENSE_MANHATTAN: return fabs(difference);
    case DENSE_PRODUCT: break;
    }
    return (double)a * (double)b;
}

/* Adding zero turns -0 into 0, so that equal scores have equal bits. */
DENSE_SHARED float dense_score_of_sum(dense_formula formula, double sum) {
    return (float)(formula == DENSE_EUCLID ? sqrt(sum) : sum) + 0.0F;
}

/* A key is a hit as one integer: the lower key has the better score or, failing that, the lower
 * row. This one is worse than any. */
#define DENSE_NO_KEY UINT64_MAX
/* Orders the keys of any cost, of which less is better. */
#define DENSE_COST DENSE_EUCLID

DENSE_SHARED uint64_t dense_key(dense_formula formula, float score, size_t row) {
    uint32_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    uint32_t rising = bits >> 31 ? ~bits : bits | 0x80000000U;
    return (uint64_t)(formula == DENSE_PRODUCT ? ~rising : rising) << 32 | row;
}

DENSE_SHARED float dense_key_score(dense_formula formula, uint64_t key) {
    uint32_t rising = (uint32_t)((formula == DENSE_PRODUCT ? ~key : key) >> 32);
    uint32_t bits = rising >> 31 ? rising & 0x7fffffffU : ~rising;
    float score = 0;
    memcpy(&score, &bits, sizeof score);
    return score;
}

/* Margins of the bound: more than all that float32 can lose to underflow, and more than the
 * relative error of the few double-precision sums involved. */
#define DENSE_UNDERFLOW 0x1p-90F
#define DENSE_SUM_ERROR 0x1p-36

/* At least a row's affinity, given the product of its codes with the query's. It takes scalars or
 * vectors for the row's values, and holds whether or not its steps are fused. */
#define DENSE_CEILING(terms, product, row_scale, row_residual, row_length, row_bias)               \
    ((terms).scale * (row_scale) * (product) + (terms).weight * (row_bias) +                       \
     ((terms).length * (row_residual) + (terms).residual * (row_length)))

/* No row from `first_row` on has a key below `worst` unless its ceiling reaches this. */
DENSE_SHARED float dense_floor(dense_formula formula, double offset, uint64_t worst,
                               size_t first_row) {
    if (worst == DENSE_NO_KEY || formula == DENSE_MANHATTAN) {
        return -INFINITY;
    }
    bool loses_ties = (uint32_t)worst < first_row;
    double score = dense_key_score(formula, worst);
    if (formula == DENSE_EUCLID && loses_ties && score == 0) {
        return INFINITY;
    }
    uint64_t one_float = UINT64_C(1) << 32;
    double neighbour = dense_key_score(formula, loses_ties ? worst - one_float : worst + one_float);
    double edge = (score + neighbour) / 2;
    double affinity =
        (formula == DENSE_EUCLID ? -edge * edge / 2 * (1 + DENSE_SUM_ERROR) : edge) - offset;
    return (float)(affinity - fabs(affinity) * 0x1p-23 - DENSE_UNDERFLOW);
}
