/* The int8 screen in AVX2. */
#include <immintrin.h>
#include <stdint.h>

enum { WIDTH = 8, CODE_OFFSET = 128 };
typedef int32_t ints __attribute__((vector_size(32)));
typedef float floats __attribute__((vector_size(32)));

/* Query codes stay within 63, so a pair of products cannot saturate 16 bits. */
static inline ints multiply_add(ints sums, ints rows, ints query) {
    __m256i offset_rows = _mm256_xor_si256((__m256i)rows, _mm256_set1_epi8(-CODE_OFFSET));
    __m256i pairs = _mm256_maddubs_epi16(offset_rows, (__m256i)query);
    return sums + (ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

static inline unsigned reaching(floats ceiling, float floor) {
    return (unsigned)_mm256_movemask_ps((__m256)(ceiling >= floor));
}

#include "core/cpu/dense_screen_loop.h"

void dense_screen_avx2(const panel_run *run, screening *queries, size_t count) {
    screen(run, queries, count);
}
