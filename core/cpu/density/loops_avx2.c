/* The density loops for AVX2. */
#include <immintrin.h>

enum { LANES = 8 };
typedef __m256 floats;
typedef __m256d doubles;

static inline floats floats_fma(floats a, floats b, floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

static inline doubles doubles_fma(doubles a, doubles b, doubles c) {
    return _mm256_fmadd_pd(a, b, c);
}

static inline floats floats_max(floats a, floats b) {
    return _mm256_max_ps(a, b);
}

static inline doubles doubles_max(doubles a, doubles b) {
    return _mm256_max_pd(a, b);
}

static inline floats narrow(doubles first, doubles second) {
    return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
}

static inline doubles widen(floats values, int half) {
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(values, 1)
                                : _mm256_castps256_ps128(values));
}

#include "core/cpu/density/posterior_bodies.h"

const density_loops density_loops_avx2 = DENSITY_LOOPS;
const posterior_loops posterior_loops_avx2 = POSTERIOR_LOOPS;
