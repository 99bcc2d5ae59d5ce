/* The graph's loops for any processor. */
#include "core/cpu/index/graph_loops.h"

enum { LANES = 4 };
typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(sizeof(vec))));

ALWAYS_INLINE vec widen(const int8_t *cells) {
    return (vec){cells[0], cells[1], cells[2], cells[3]};
}

static int32_t product(const int16_t *wide, const int8_t *cells, size_t size) {
    int32_t sum = 0;
    for (size_t first = 0; first < size; first += GRAPH_SIZE_STEP) {
        for (size_t at = 0; at < GRAPH_SIZE_STEP; at++) {
            sum += wide[first + at] * cells[first + at];
        }
    }
    return sum;
}

static void sum_signs(const uint8_t *signs, const uint8_t *table, size_t bytes,
                      const char *upcoming, ints sums[GRAPH_DEGREE / LANES]) {
    (void)upcoming;
    int32_t slots[GRAPH_DEGREE] = {0};
    for (size_t at = 0; at < bytes; at += 16) {
        _Pragma("GCC unroll 16") for (size_t slot = 0; slot < GRAPH_DEGREE; slot++) {
            uint8_t pair = signs[at + slot % 8 * 2 + slot / 8];
            slots[slot] += table[at + (pair & 15)] + table[bytes + at + (pair >> 4)];
        }
    }
    memcpy(sums, slots, sizeof slots);
}

static uint32_t next_key(const uint32_t keys[GRAPH_DEGREE], uint32_t least) {
    uint32_t lowest = UINT32_MAX;
    for (size_t slot = 0; slot < GRAPH_DEGREE; slot++) {
        lowest = keys[slot] - least < lowest ? keys[slot] - least : lowest;
    }
    return lowest + least;
}

#include "core/cpu/index/graph_bodies.h"

const graph_loops graph_loops_portable = GRAPH_LOOPS;
