/* Selection among keys, by a whole block of DENSE_THREADS. Keys differ, but for DENSE_NO_KEY. */
#pragma once

#include "gpu/dense/rows.cuh"

/* The `rank`-th lowest, from 1, of the keys that the threads bring; DENSE_NO_KEY if too few bring
 * one. Each asks how many lie below its own. Threads from `count` on bring none. */
static inline __device__ uint64_t find_by_counting(uint64_t own, unsigned count, unsigned rank) {
    __shared__ uint64_t held[DENSE_THREADS];
    __shared__ uint64_t found;
    held[threadIdx.x] = own;
    if (__syncthreads_count(own != DENSE_NO_KEY) < (int)rank) {
        return DENSE_NO_KEY;
    }
    if (own != DENSE_NO_KEY) {
        unsigned below = 0;
        for (unsigned i = 0; i < count; i++) {
            below += held[i] < own;
        }
        if (below + 1 == rank) {
            found = own;
        }
    }
    __syncthreads();
    return found;
}

/* At least the `rank`-th lowest key, and usually little more: the same rank among each thread's
 * lowest. It takes one pass, where an exact search takes eight. */
static inline __device__ uint64_t bound_by_minima(const uint64_t *keys, unsigned count,
                                                  unsigned rank) {
    uint64_t lowest = DENSE_NO_KEY;
    for (size_t i = threadIdx.x; i < count; i += DENSE_THREADS) {
        lowest = keys[i] < lowest ? keys[i] : lowest;
    }
    return find_by_counting(lowest, min(count, DENSE_THREADS), rank);
}
