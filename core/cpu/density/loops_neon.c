/* The density loops for NEON. */
#include <arm_neon.h>

enum { LANES = 4 };
typedef float32x4_t floats;
typedef float64x2_t doubles;

static inline floats floats_fma(floats a, floats b, floats c) {
    return vfmaq_f32(c, a, b);
}

static inline doubles doubles_fma(doubles a, doubles b, doubles c) {
    return vfmaq_f64(c, a, b);
}

static inline floats floats_max(floats a, floats b) {
    return vmaxq_f32(a, b);
}

static inline doubles doubles_max(doubles a, doubles b) {
    return vmaxq_f64(a, b);
}

static inline floats narrow(doubles first, doubles second) {
    return vcombine_f32(vcvt_f32_f64(first), vcvt_f32_f64(second));
}

static inline doubles widen(floats values, int half) {
    return vcvt_f64_f32(half ? vget_high_f32(values) : vget_low_f32(values));
}

#include "core/cpu/density/posterior_bodies.h"

const density_loops density_loops_neon = DENSITY_LOOPS;
const posterior_loops posterior_loops_neon = POSTERIOR_LOOPS;
