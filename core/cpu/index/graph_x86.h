/* What the graph's loops for AVX2 and AVX-512 share. */
#pragma once

#include <immintrin.h>

#include "core/cpu/index/graph_loops.h"

enum { LANES = 8 };
typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(sizeof(vec))));

ALWAYS_INLINE __m256i load_256(const void *bytes) {
    return _mm256_loadu_si256(bytes);
}

ALWAYS_INLINE vec widen(const int8_t *cells) {
    return (vec)_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)cells)));
}

ALWAYS_INLINE int32_t sum_of(__m256i sums) {
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    __m128i two = _mm_add_epi32(four, _mm_shuffle_epi32(four, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32(two, 0xb1)));
}

/* A 16-bit lane has added two slots' bytes at once. The odd one was also summed alone. */
ALWAYS_INLINE void part_sums(__m256i mixed, __m256i odd, ints sums[2]) {
    __m128i both = _mm_add_epi16(_mm256_castsi256_si128(mixed), _mm256_extracti128_si256(mixed, 1));
    __m128i high = _mm_add_epi16(_mm256_castsi256_si128(odd), _mm256_extracti128_si256(odd, 1));
    sums[0] = (ints)_mm256_cvtepu16_epi32(_mm_sub_epi16(both, _mm_slli_epi16(high, 8)));
    sums[1] = (ints)_mm256_cvtepu16_epi32(high);
}

/* Subtracting wraps the keys that are too low round to the top. */
static uint32_t next_key(const uint32_t keys[GRAPH_DEGREE], uint32_t least) {
    __m256i from = _mm256_set1_epi32((int)least);
    __m256i eight = _mm256_min_epu32(_mm256_sub_epi32(load_256(keys), from),
                                     _mm256_sub_epi32(load_256(keys + LANES), from));
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    __m128i two = _mm_min_epu32(four, _mm_shuffle_epi32(four, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32(two, 0xb1))) + least;
}
