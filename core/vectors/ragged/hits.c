#include "core/vectors/ragged/hits.h"

#include <stdlib.h>

static int compare_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void hits_finish(best_keys *best, dense_formula formula, hit *hits) {
    qsort(best->keys, best->count, sizeof *best->keys, compare_keys);
    for (size_t i = 0; i < best->limit; i++) {
        hits[i] = i < best->count
                      ? (hit){(uint32_t)best->keys[i], dense_key_score(formula, best->keys[i])}
                      : (hit){NO_HIT, 0};
    }
}
