/* The index loops for NEON. */
#include <arm_neon.h>

#include "core/cpu/index/loops.h"

enum { LANES = 4, TILE_ROWS = 4, TILE_PANELS = 1 };
typedef float32x4_t vec;
#define vec_of vdupq_n_f32
#define vec_fma(a, b, sum) vfmaq_f32((sum), (a), (b))
#define vec_min vminnmq_f32
#define vec_max vmaxnmq_f32
#define vec_least vminnmvq_f32

#include "core/cpu/index/vector_loops.h"

static uint32_t sum_group(const uint8_t *codes, size_t bytes, const uint8_t *table, uint16_t most,
                          uint16_t *sums) {
    static const uint16_t bit_of_lane[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    uint32_t passing = 0;
    for (size_t first = 0; first < GROUP_ROWS; first += 16) {
        uint16x8_t eights[2] = {vdupq_n_u16(0), vdupq_n_u16(0)};
        for (size_t at = 0; at < bytes * GROUP_ROWS; at += GROUP_ROWS) {
            uint8x16_t pair = vld1q_u8(codes + at + first);
            uint8x16_t costs =
                vaddq_u8(vqtbl1q_u8(vld1q_u8(table + at), vandq_u8(pair, vdupq_n_u8(15))),
                         vqtbl1q_u8(vld1q_u8(table + at + 16), vshrq_n_u8(pair, 4)));
            eights[0] = vaddw_u8(eights[0], vget_low_u8(costs));
            eights[1] = vaddw_high_u8(eights[1], costs);
        }
        for (size_t half = 0; half < 2; half++) {
            uint16x8_t bits =
                vandq_u16(vcleq_u16(eights[half], vdupq_n_u16(most)), vld1q_u16(bit_of_lane));
            passing |= (uint32_t)vaddvq_u16(bits) << (first + 8 * half);
            vst1q_u16(sums + first + 8 * half, eights[half]);
        }
    }
    return passing;
}

const index_loops index_loops_neon = {find_nearest, find_costs, find_code_costs, round_costs,
                                      sum_group};
