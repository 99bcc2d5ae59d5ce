/* The graph's loops for AVX2. */
#include "core/cpu/index/graph_x86.h"

static inline int32_t product(const int16_t *wide, const int8_t *cells, size_t size) {
    __m256i sums = _mm256_setzero_si256();
    for (size_t first = 0; first < size; first += GRAPH_SIZE_STEP) {
        _Pragma("GCC unroll 4") for (size_t at = 0; at < GRAPH_SIZE_STEP; at += 16) {
            __m256i some =
                _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(cells + first + at)));
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(some, load_256(wide + first + at)));
        }
    }
    return sum_of(sums);
}

ALWAYS_INLINE __m256i look_up(const uint8_t *table, const uint8_t *signs, int shift) {
    __m256i bits = shift ? _mm256_srli_epi16(load_256(signs), 4) : load_256(signs);
    return _mm256_shuffle_epi8(load_256(table), _mm256_and_si256(bits, _mm256_set1_epi8(15)));
}

ALWAYS_INLINE void sum_signs(const uint8_t *signs, const uint8_t *table, size_t bytes,
                             const char *upcoming, ints sums[2]) {
    __m256i mixed = {0};
    __m256i odd = {0};
    _Pragma("GCC unroll 2") for (size_t line = 0; line < bytes; line += GRAPH_LINE) {
        __builtin_prefetch(upcoming + line);
        _Pragma("GCC unroll 2") for (size_t half = 0; half < GRAPH_LINE; half += 32) {
            size_t at = line + half;
            __m256i two = _mm256_add_epi8(look_up(table + at, signs + at, 0),
                                          look_up(table + bytes + at, signs + at, 1));
            mixed = _mm256_add_epi16(mixed, two);
            odd = _mm256_add_epi16(odd, _mm256_srli_epi16(two, 8));
        }
    }
    part_sums(mixed, odd, sums);
}

#include "core/cpu/index/graph_bodies.h"

const graph_loops graph_loops_avx2 = GRAPH_LOOPS;
