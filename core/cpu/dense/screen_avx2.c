/* The int8 screen in AVX2. */
#include <immintrin.h>
#include <stdint.h>

enum { WIDTH = 8, KEEPS_OFFSET = 1, NARROW = 1 };
typedef int32_t ints __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));
typedef float floats __attribute__((vector_size(32)));

static inline ints multiply_add(ints partial, ints rows, ints query) {
    __m256i sums =
        _mm256_add_epi16((__m256i)partial, _mm256_maddubs_epi16((__m256i)rows, (__m256i)query));
    /* Left to itself, GCC gathers a strip's products first, and runs out of registers. */
    __asm__ volatile("" : "+x"(sums));
    return (ints)sums;
}

static inline ints widen(ints partial) {
    return (ints)_mm256_madd_epi16((__m256i)partial, _mm256_set1_epi16(1));
}

static inline unsigned reaching(floats ceiling, float floor) {
    return (unsigned)_mm256_movemask_ps((__m256)(ceiling >= floor));
}

#include "core/cpu/dense/screen_loop.h"

void dense_screen_avx2(const panel_run *run, screening *queries, size_t count, void *room) {
    screen(run, queries, count, room);
}
