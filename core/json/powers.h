/* Powers of ten to 128 bits, shared by the reading and the printing of numbers. */
#pragma once

#include <stdatomic.h>

#include "core/base/common.h"

typedef unsigned __int128 uint128;

enum { LEAST_POWER = -342, GREATEST_POWER = 324 };

/* Filled on first use. */
extern uint128 powers_of_ten[GREATEST_POWER - LEAST_POWER + 1];
extern atomic_bool powers_of_ten_are_filled;
void powers_of_ten_fill(void);

/* The leading 128 bits of 10^power, rounded down. */
static inline uint128 power_of_ten_bits(int power) {
    if (__builtin_expect(!atomic_load_explicit(&powers_of_ten_are_filled, memory_order_acquire),
                         0)) {
        powers_of_ten_fill();
    }
    return powers_of_ten[power - LEAST_POWER];
}

/* floor(log2(10^power)), for any power in the table. */
static inline int power_of_ten_log2(int power) {
    return (power * 1741647) >> 19;
}

/* The upper 128 bits of a 192-bit product. */
static inline uint128 multiply_high(uint128 a, uint64_t b) {
    return (a >> 64) * b + (((uint128)(uint64_t)a * b) >> 64);
}
