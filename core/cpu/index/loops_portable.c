/* The index loops for any processor. */
#include "core/cpu/index/loops.h"

enum { LANES = 4, TILE_ROWS = 3, TILE_PANELS = 1 };
typedef float vec __attribute__((vector_size(LANES * sizeof(float))));

static inline vec vec_of(float value) {
    return (vec){value, value, value, value};
}

/* Unfused: without the instruction, fmaf() is fifty times slower. */
static inline vec vec_fma(vec a, vec b, vec sum) {
    return a * b + sum;
}

static inline vec vec_min(vec a, vec b) {
    for (int lane = 0; lane < LANES; lane++) {
        b[lane] = a[lane] < b[lane] ? a[lane] : b[lane];
    }
    return b;
}

static inline vec vec_max(vec a, vec b) {
    return -vec_min(-a, -b);
}

static inline float vec_least(vec values) {
    return vec_min(vec_min(values, vec_of(values[1])),
                   vec_min(vec_of(values[2]), vec_of(values[3])))[0];
}

#include "core/cpu/index/vector_loops.h"

static uint32_t sum_group(const uint8_t *codes, size_t bytes, const uint8_t *table, uint16_t most,
                          uint16_t *sums) {
    uint32_t passing = 0;
    for (size_t row = 0; row < GROUP_ROWS; row++) {
        unsigned sum = 0;
        for (size_t at = 0; at < bytes; at++) {
            uint8_t code = codes[at * GROUP_ROWS + row];
            sum += table[at * 32 + (code & 15)] + table[at * 32 + 16 + (code >> 4)];
        }
        sums[row] = (uint16_t)sum;
        passing |= (uint32_t)(sum <= most) << row;
    }
    return passing;
}

const index_loops index_loops_portable = {find_nearest, find_costs, find_code_costs, round_costs,
                                          sum_group};
