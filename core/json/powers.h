/* Powers of ten to 128 bits, shared by the reading and the printing of numbers. */
#pragma once

#include "core/base/common.h"

typedef unsigned __int128 uint128;

enum { LEAST_POWER = -342, GREATEST_POWER = 324 };

/* Filled before main() runs. */
extern uint128 powers_of_ten[GREATEST_POWER - LEAST_POWER + 1];

/* The leading 128 bits of 10^power, rounded down. */
static inline uint128 power_of_ten_bits(int power) {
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
