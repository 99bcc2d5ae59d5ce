/* The canonical sums in AVX2. Rows go four at a time, to share the widening of the query. */
#include <immintrin.h>

#include "core/cpu/dense/sums.h"

enum { TOGETHER = 4 };

typedef struct {
    __m256d low, high;
} lanes;

ALWAYS_INLINE lanes widen(const float *values) {
    return (lanes){_mm256_cvtps_pd(_mm_loadu_ps(values)),
                   _mm256_cvtps_pd(_mm_loadu_ps(values + 4))};
}

ALWAYS_INLINE lanes widen_some(const float *values, __m256i present) {
    __m256 some = _mm256_maskload_ps(values, present);
    return (lanes){_mm256_cvtps_pd(_mm256_castps256_ps128(some)),
                   _mm256_cvtps_pd(_mm256_extractf128_ps(some, 1))};
}

ALWAYS_INLINE lanes add_terms(dense_formula formula, lanes sum, lanes a, lanes b) {
    if (formula == DENSE_EUCLID) {
        __m256d low = a.low - b.low;
        __m256d high = a.high - b.high;
        return (lanes){sum.low + low * low, sum.high + high * high};
    }
    if (formula == DENSE_MANHATTAN) {
        __m256d sign = _mm256_set1_pd(-0.0);
        return (lanes){sum.low + _mm256_andnot_pd(sign, a.low - b.low),
                       sum.high + _mm256_andnot_pd(sign, a.high - b.high)};
    }
    return (lanes){_mm256_fmadd_pd(a.low, b.low, sum.low),
                   _mm256_fmadd_pd(a.high, b.high, sum.high)};
}

ALWAYS_INLINE double fold(lanes sum) {
    __m256d four = sum.low + sum.high;
    __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
}

ALWAYS_INLINE void sum_rows(dense_formula formula, size_t count, const dense_pairs *pairs,
                            size_t first, double *out) {
    const float *const *rows = pairs->rows + first;
    const float *const *upcoming = first + 2 * count <= pairs->count ? rows + count : rows;
    lanes sums[TOGETHER] = {0};
    size_t at = 0;
    for (; at + DENSE_LANES <= pairs->size; at += DENSE_LANES) {
        lanes query = widen(pairs->query + at);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(upcoming[i] + at);
            sums[i] = add_terms(formula, sums[i], query, widen(rows[i] + at));
        }
    }
    if (at < pairs->size) {
        __m256i present = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(pairs->size - at)),
                                             _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        lanes query = widen_some(pairs->query + at, present);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            sums[i] = add_terms(formula, sums[i], query, widen_some(rows[i] + at, present));
        }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        out[first + i] = fold(sums[i]);
    }
}

ALWAYS_INLINE void sum_all(dense_formula formula, const dense_pairs *pairs, double *sums) {
    size_t first = 0;
    for (; first + TOGETHER <= pairs->count; first += TOGETHER) {
        sum_rows(formula, TOGETHER, pairs, first, sums);
    }
    for (; first < pairs->count; first++) {
        sum_rows(formula, 1, pairs, first, sums);
    }
}

void dense_sums_avx2(const dense_pairs *pairs, double *sums) {
    switch (pairs->formula) {
    case DENSE_PRODUCT: sum_all(DENSE_PRODUCT, pairs, sums); break;
    case DENSE_EUCLID: sum_all(DENSE_EUCLID, pairs, sums); break;
    case DENSE_MANHATTAN: sum_all(DENSE_MANHATTAN, pairs, sums); break;
    }
}
