/* The int8 screen in AVX-512 VNNI. */
#include <immintrin.h>
#include <stdint.h>

enum { WIDTH = 16, KEEPS_OFFSET = 1, NARROW = 0 };
typedef int32_t ints __attribute__((vector_size(64)));
typedef uint32_t words __attribute__((vector_size(64)));
typedef float floats __attribute__((vector_size(64)));

static inline ints multiply_add(ints sums, ints rows, ints query) {
    return (ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)rows, (__m512i)query);
}

static inline ints widen(ints sums) {
    return sums;
}

static inline unsigned reaching(floats ceiling, float floor) {
    return _mm512_cmp_ps_mask((__m512)ceiling, _mm512_set1_ps(floor), _CMP_GE_OQ);
}

#include "core/cpu/dense/screen_loop.h"

void dense_screen_avx512(const panel_run *run, screening *queries, size_t count, void *room) {
    screen(run, queries, count, room);
}
