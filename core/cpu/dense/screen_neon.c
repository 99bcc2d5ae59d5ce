/* The int8 screen in the NEON that every 64-bit Arm processor has. */
#include <arm_neon.h>

enum { WIDTH = 4, KEEPS_OFFSET = 0, NARROW = 0 };
typedef int32x4_t ints;
typedef uint32x4_t words;
typedef float32x4_t floats;

static inline ints multiply_add(ints sums, ints rows, ints query) {
    int8x16_t a = vreinterpretq_s8_s32(rows);
    int8x16_t b = vreinterpretq_s8_s32(query);
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    return vpadalq_s16(sums, pairs);
}

static inline ints widen(ints sums) {
    return sums;
}

static inline unsigned reaching(floats ceiling, float floor) {
    return vaddvq_u32(vcgeq_f32(ceiling, vdupq_n_f32(floor)) & (uint32x4_t){1, 2, 4, 8});
}

#include "core/cpu/dense/screen_loop.h"

void dense_screen_neon(const panel_run *run, screening *queries, size_t count, void *room) {
    screen(run, queries, count, room);
}
