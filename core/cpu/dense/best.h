/* The lowest keys that one query has met. Threads share it, so each prunes with what all found. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/compute/operations/dense_score.h"

typedef struct {
    _Atomic uint64_t worst; /* the highest key kept; DENSE_NO_KEY until there are `limit` */
    pthread_mutex_t lock;
    uint64_t *keys; /* once full, a heap with the worst on top */
    size_t count, limit;
} best_keys;

static inline void best_start(best_keys *best, uint64_t *keys, size_t limit) {
    *best = (best_keys){DENSE_NO_KEY, PTHREAD_MUTEX_INITIALIZER, keys, 0, limit};
}

/* It only falls, so a stale value is safe to prune with. */
static inline uint64_t best_worst(best_keys *best) {
    return atomic_load_explicit(&best->worst, memory_order_relaxed);
}

void best_offer(best_keys *best, const uint64_t *keys, size_t count);
