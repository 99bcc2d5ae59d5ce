/* The index loops for AVX2. */
#include <immintrin.h>

#include "core/cpu/index/loops.h"

enum { LANES = 8, TILE_ROWS = 6, TILE_PANELS = 1, PREFETCH_BYTES = 2048 };
typedef __m256 vec;
#define vec_of _mm256_set1_ps
#define vec_fma _mm256_fmadd_ps
#define vec_min _mm256_min_ps
#define vec_max _mm256_max_ps

static inline float vec_least(vec values) {
    __m128 four = _mm_min_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    __m128 two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ss(two, _mm_movehdup_ps(two)));
}

#include "core/cpu/index/vector_loops.h"

static inline __m256i look_up(const uint8_t *entries, __m256i codes) {
    __m256i both = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)entries));
    return _mm256_shuffle_epi8(both, _mm256_and_si256(codes, _mm256_set1_epi8(15)));
}

static inline uint32_t at_most(__m256i sums, uint16_t most) {
    __m256i capped = _mm256_min_epu16(sums, _mm256_set1_epi16((short)most));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi16(capped, sums));
}

/* A 16-bit lane adds two rows' bytes at once. The odd row is also summed alone, and taken out. */
uint32_t sum_group_avx2(const uint8_t *codes, size_t bytes, const uint8_t *table, uint16_t most,
                        uint16_t *sums) {
    __m256i mixed = _mm256_setzero_si256();
    __m256i odd = mixed;
    _Pragma("GCC unroll 2") for (size_t at = 0; at < bytes * GROUP_ROWS; at += GROUP_ROWS) {
        __builtin_prefetch(codes + at + PREFETCH_BYTES);
        __m256i pair = _mm256_loadu_si256((const __m256i *)(codes + at));
        __m256i costs = _mm256_add_epi8(look_up(table + at, pair),
                                        look_up(table + at + 16, _mm256_srli_epi16(pair, 4)));
        mixed = _mm256_add_epi16(mixed, costs);
        odd = _mm256_add_epi16(odd, _mm256_srli_epi16(costs, 8));
    }
    __m256i even = _mm256_sub_epi16(mixed, _mm256_slli_epi16(odd, 8));
    uint32_t passing = (at_most(even, most) & 0x55555555U) | (at_most(odd, most) & 0xaaaaaaaaU);
    if (passing != 0) {
        __m256i low = _mm256_unpacklo_epi16(even, odd);
        __m256i high = _mm256_unpackhi_epi16(even, odd);
        _mm256_storeu_si256((__m256i *)sums, _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)sums + 1, _mm256_permute2x128_si256(low, high, 0x31));
    }
    return passing;
}

const index_loops index_loops_avx2 = {find_nearest, find_costs, find_code_costs, round_costs,
                                      sum_group_avx2};
