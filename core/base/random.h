/* Seeded random numbers (SplitMix64): a seed gives the same sequence on every machine. */
#pragma once

#include <math.h>
#include <sys/random.h>

#include "core/base/common.h"

typedef struct {
    uint64_t state;
} random_source;

static inline uint64_t mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static inline uint64_t random_bits(random_source *source) {
    return mix_bits(source->state += UINT64_C(0x9e3779b97f4a7c15));
}

/* From the system, for names that must differ between runs and seeds that clients cannot guess. */
static inline uint64_t random_unique(void) {
    uint64_t bits = 0;
    while (getrandom(&bits, sizeof bits, 0) != (ssize_t)sizeof bits) {
    }
    return bits;
}

static inline size_t random_below(random_source *source, size_t bound) {
    return (size_t)(random_bits(source) % bound);
}

/* In [0, 1). */
static inline double random_uniform(random_source *source) {
    return (double)(random_bits(source) >> 11) * 0x1p-53;
}

static inline double random_normal(random_source *source) {
    double radius = sqrt(-2 * log(1 - random_uniform(source)));
    return radius * cos(2 * M_PI * random_uniform(source));
}
