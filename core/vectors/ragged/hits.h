/* The best rows that one query has met, on one thread. */
#pragma once

#include "core/cpu/dense/best.h"
#include "core/vectors/vectors.h"

static inline void hits_offer(best_keys *best, dense_formula formula, size_t row, float score) {
    uint64_t key = dense_key(formula, score, row);
    if (key < best_worst(best)) {
        best_offer(best, &key, 1);
    }
}

/* No lower product can be among the best. */
static inline float hits_threshold(best_keys *best) {
    uint64_t worst = best_worst(best);
    return worst == DENSE_NO_KEY ? -INFINITY : dense_key_score(DENSE_PRODUCT, worst);
}

/* Fills as many hits as its limit, the best first. */
void hits_finish(best_keys *best, dense_formula formula, hit *hits);
