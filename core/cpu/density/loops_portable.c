/* The density loops for any processor, and the choice among the instruction sets. */
#include <stdint.h>

enum { LANES = 4 };
typedef float floats __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));

static inline floats floats_fma(floats a, floats b, floats c) {
    return a * b + c;
}

static inline doubles doubles_fma(doubles a, doubles b, doubles c) {
    return a * b + c;
}

static inline floats floats_max(floats a, floats b) {
    for (int lane = 0; lane < LANES; lane++) {
        a[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
    }
    return a;
}

static inline doubles doubles_max(doubles a, doubles b) {
    return (doubles){a[0] > b[0] ? a[0] : b[0], a[1] > b[1] ? a[1] : b[1]};
}

static inline floats narrow(doubles first, doubles second) {
    return (floats){(float)first[0], (float)first[1], (float)second[0], (float)second[1]};
}

static inline doubles widen(floats values, int half) {
    return (doubles){values[2 * half], values[2 * half + 1]};
}

#include "core/cpu/density/posterior_bodies.h"

const density_loops density_loops_portable = DENSITY_LOOPS;
const posterior_loops posterior_loops_portable = POSTERIOR_LOOPS;

const density_loops *density_loops_for(instruction_set isa) {
    switch (isa) {
#if defined(__x86_64__)
    case ISA_AVX2: return &density_loops_avx2;
    case ISA_AVX512: return &density_loops_avx512;
#elif defined(__aarch64__)
    case ISA_NEON: return &density_loops_neon;
#endif
    default: return &density_loops_portable;
    }
}
