/* Stands in for the compiler's header: SIMDe carries out AVX-512 with plain C. */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#include <simde/x86/fma.h>

#ifndef _mm512_reduce_min_ps
static inline float _mm512_reduce_min_ps(__m512 lanes) {
    float least = lanes[0];
    for (int lane = 1; lane < 16; lane++) {
        least = lanes[lane] < least ? lanes[lane] : least;
    }
    return least;
}
#endif
