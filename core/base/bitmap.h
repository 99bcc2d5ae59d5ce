/* Bit i of a bitmap is bit i % 64 of word i / 64. Bits past the end are zero. */
#pragma once

#include "core/base/common.h"

static inline size_t bitmap_words(size_t bits) {
    return divide_up(bits, 64);
}

static inline bool bitmap_get(const uint64_t *words, size_t bit) {
    return (words[bit / 64] >> (bit % 64)) & 1;
}

static inline void bitmap_set(uint64_t *words, size_t bit) {
    words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitmap_clear(uint64_t *words, size_t bit) {
    words[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

static inline void bitmap_set_run(uint64_t *words, size_t first, size_t count) {
    while (count > 0) {
        size_t run = min_size(count, 64 - first % 64);
        words[first / 64] |= (UINT64_MAX >> (64 - run)) << (first % 64);
        first += run;
        count -= run;
    }
}

size_t bitmap_count(const uint64_t *words, size_t bits);

/* The first set bit at or after `from`, or `bits` if there is none. */
static inline size_t bitmap_next(const uint64_t *words, size_t bits, size_t from) {
    while (from < bits) {
        uint64_t rest = words[from / 64] >> (from % 64);
        if (rest != 0) {
            return min_size(from + (size_t)__builtin_ctzll(rest), bits);
        }
        from = (from / 64 + 1) * 64;
    }
    return bits;
}
