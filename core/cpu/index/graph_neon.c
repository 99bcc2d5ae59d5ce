/* The graph's loops for NEON. */
#include <arm_neon.h>

#include "core/cpu/index/graph_loops.h"

enum { LANES = 4 };
typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(sizeof(vec))));

ALWAYS_INLINE vec widen(const int8_t *cells) {
    int32_t four = 0;
    memcpy(&four, cells, sizeof four);
    int16x8_t halves = vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)));
    return (vec)vcvtq_f32_s32(vmovl_s16(vget_low_s16(halves)));
}

static inline int32_t product(const int16_t *wide, const int8_t *cells, size_t size) {
    int32x4_t sums[4] = {0};
    for (size_t first = 0; first < size; first += 16) {
        _Pragma("GCC unroll 2") for (size_t half = 0; half < 2; half++) {
            int16x8_t a = vld1q_s16(wide + first + 8 * half);
            int16x8_t b = vmovl_s8(vld1_s8(cells + first + 8 * half));
            sums[half] = vmlal_s16(sums[half], vget_low_s16(a), vget_low_s16(b));
            sums[half + 2] = vmlal_high_s16(sums[half + 2], a, b);
        }
    }
    return vaddvq_s32(vaddq_s32(vaddq_s32(sums[0], sums[1]), vaddq_s32(sums[2], sums[3])));
}

ALWAYS_INLINE uint8x16_t look_up(const uint8_t *table, const uint8_t *signs, int shift) {
    uint8x16_t bits = vld1q_u8(signs);
    return vqtbl1q_u8(vld1q_u8(table),
                      shift ? vshrq_n_u8(bits, 4) : vandq_u8(bits, vdupq_n_u8(15)));
}

/* A 16-bit lane adds two slots' bytes at once. The odd one is also summed alone, and taken out. */
ALWAYS_INLINE void sum_signs(const uint8_t *signs, const uint8_t *table, size_t bytes,
                             const char *upcoming, ints sums[4]) {
    uint16x8_t mixed = {0};
    uint16x8_t odd = {0};
    for (size_t line = 0; line < bytes; line += GRAPH_LINE) {
        __builtin_prefetch(upcoming + line);
        _Pragma("GCC unroll 4") for (size_t part = 0; part < GRAPH_LINE; part += 16) {
            size_t at = line + part;
            uint16x8_t two = vreinterpretq_u16_u8(vaddq_u8(
                look_up(table + at, signs + at, 0), look_up(table + bytes + at, signs + at, 1)));
            mixed = vaddq_u16(mixed, two);
            odd = vsraq_n_u16(odd, two, 8);
        }
    }
    uint16x8_t even = vsubq_u16(mixed, vshlq_n_u16(odd, 8));
    sums[0] = (ints)vmovl_u16(vget_low_u16(even));
    sums[1] = (ints)vmovl_high_u16(even);
    sums[2] = (ints)vmovl_u16(vget_low_u16(odd));
    sums[3] = (ints)vmovl_high_u16(odd);
}

/* Subtracting wraps the keys that are too low round to the top. */
static uint32_t next_key(const uint32_t keys[GRAPH_DEGREE], uint32_t least) {
    uint32x4_t four = vdupq_n_u32(UINT32_MAX);
    _Pragma("GCC unroll 8") for (size_t at = 0; at < GRAPH_DEGREE; at += LANES) {
        four = vminq_u32(four, vsubq_u32(vld1q_u32(keys + at), vdupq_n_u32(least)));
    }
    return vminvq_u32(four) + least;
}

#include "core/cpu/index/graph_bodies.h"

const graph_loops graph_loops_neon = GRAPH_LOOPS;
