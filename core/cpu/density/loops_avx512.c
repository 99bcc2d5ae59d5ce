/* The density loops for AVX-512. */
#include <immintrin.h>

enum { LANES = 16 };
typedef __m512 floats;
typedef __m512d doubles;

static inline floats floats_fma(floats a, floats b, floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

static inline doubles doubles_fma(doubles a, doubles b, doubles c) {
    return _mm512_fmadd_pd(a, b, c);
}

static inline floats floats_max(floats a, floats b) {
    return _mm512_max_ps(a, b);
}

static inline doubles doubles_max(doubles a, doubles b) {
    return _mm512_max_pd(a, b);
}

static inline floats narrow(doubles first, doubles second) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(__builtin_convertvector(first, __m256)),
                              __builtin_convertvector(second, __m256), 1);
}

static inline doubles widen(floats values, int half) {
    return __builtin_convertvector(
        half ? _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(values), 1))
             : _mm512_castps512_ps256(values),
        doubles);
}

#include "core/cpu/density/posterior_bodies.h"

const density_loops density_loops_avx512 = DENSITY_LOOPS;
const posterior_loops posterior_loops_avx512 = POSTERIOR_LOOPS;
