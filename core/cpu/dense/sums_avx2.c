/* The canonical sums in AVX2. Rows go four at a time, to share the widening of the query. */
#include <immintrin.h>

#include "core/cpu/dense/sums.h"

enum { TOGETHER = 4 };

typedef struct {
    __m256d low, high;
} lanes;

ALWAYS_INLINE lanes widen(__m256 floats) {
    return (lanes){_mm256_cvtps_pd(_mm256_castps256_ps128(floats)),
                   _mm256_cvtps_pd(_mm256_extractf128_ps(floats, 1))};
}

ALWAYS_INLINE lanes load(datatype type, const void *row, size_t at) {
    const float *floats = row;
    if (type == DATATYPE_FLOAT16) {
        return widen(_mm256_cvtph_ps(_mm_loadu_si128((const void *)((const uint16_t *)row + at))));
    }
    if (type == DATATYPE_UINT8) {
        __m128i bytes = _mm_loadl_epi64((const void *)((const uint8_t *)(floats + 1) + at));
        return widen(floats[0] * _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes)));
    }
    return (lanes){_mm256_cvtps_pd(_mm_loadu_ps(floats + at)),
                   _mm256_cvtps_pd(_mm_loadu_ps(floats + at + 4))};
}

/* The fewer than 8 cells that end a row, and then zeros. */
ALWAYS_INLINE lanes load_last(datatype type, const void *row, size_t at, size_t size) {
    if (type == DATATYPE_FLOAT32) {
        __m256i present = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(size - at)),
                                             _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        return widen(_mm256_maskload_ps((const float *)row + at, present));
    }
    float cells[DENSE_LANES] = {0};
    for (size_t i = at; i < size; i++) {
        cells[i - at] = dense_cell(type, row, i);
    }
    return load(DATATYPE_FLOAT32, cells, 0);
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

ALWAYS_INLINE void sum_rows(dense_formula formula, datatype type, size_t count,
                            const dense_pairs *pairs, size_t first, double *out) {
    const void *const *rows = pairs->rows + first;
    const void *const *upcoming = first + 2 * count <= pairs->count ? rows + count : rows;
    lanes sums[TOGETHER] = {0};
    size_t at = 0;
    for (; at + DENSE_LANES <= pairs->size; at += DENSE_LANES) {
        lanes query = load(DATATYPE_FLOAT32, pairs->query, at);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch((const char *)upcoming[i] + dense_row_bytes(type, at));
            sums[i] = add_terms(formula, sums[i], query, load(type, rows[i], at));
        }
    }
    if (at < pairs->size) {
        lanes query = load_last(DATATYPE_FLOAT32, pairs->query, at, pairs->size);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            sums[i] = add_terms(formula, sums[i], query, load_last(type, rows[i], at, pairs->size));
        }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        out[first + i] = fold(sums[i]);
    }
}

ALWAYS_INLINE void sum_all(dense_formula formula, datatype type, const dense_pairs *pairs,
                           double *sums) {
    size_t first = 0;
    for (; first + TOGETHER <= pairs->count; first += TOGETHER) {
        sum_rows(formula, type, TOGETHER, pairs, first, sums);
    }
    for (; first < pairs->count; first++) {
        sum_rows(formula, type, 1, pairs, first, sums);
    }
}

void dense_sums_avx2(const dense_pairs *pairs, double *sums) {
    DENSE_SPECIALISE(sum_all, pairs, sums)
}
