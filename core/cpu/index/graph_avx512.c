/* The graph's loops for AVX-512. */
#include "core/cpu/index/graph_x86.h"

static inline int32_t product(const int16_t *wide, const int8_t *cells, size_t size) {
    __m512i sums = _mm512_setzero_si512();
    _Pragma("GCC unroll 2") for (size_t at = 0; at < size; at += 32) {
        __m512i some = _mm512_cvtepi8_epi16(load_256(cells + at));
        sums = _mm512_dpwssd_epi32(sums, some, _mm512_loadu_si512(wide + at));
    }
    return sum_of(
        _mm256_add_epi32(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1)));
}

ALWAYS_INLINE __m512i look_up(const uint8_t *table, const uint8_t *signs, int shift) {
    __m512i bits = _mm512_loadu_si512(signs);
    bits = shift ? _mm512_srli_epi16(bits, 4) : bits;
    return _mm512_shuffle_epi8(_mm512_loadu_si512(table),
                               _mm512_and_si512(bits, _mm512_set1_epi8(15)));
}

ALWAYS_INLINE __m256i fold(__m512i sums) {
    return _mm256_add_epi16(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
}

ALWAYS_INLINE void sum_signs(const uint8_t *signs, const uint8_t *table, size_t bytes,
                             const char *upcoming, ints sums[2]) {
    __m512i mixed = {0};
    __m512i odd = {0};
    _Pragma("GCC unroll 2") for (size_t at = 0; at < bytes; at += GRAPH_LINE) {
        __builtin_prefetch(upcoming + at);
        __m512i two = _mm512_add_epi8(look_up(table + at, signs + at, 0),
                                      look_up(table + bytes + at, signs + at, 1));
        mixed = _mm512_add_epi16(mixed, two);
        odd = _mm512_add_epi16(odd, _mm512_srli_epi16(two, 8));
    }
    part_sums(fold(mixed), fold(odd), sums);
}

#include "core/cpu/index/graph_bodies.h"

const graph_loops graph_loops_avx512 = GRAPH_LOOPS;
