/* Bit-sliced addition, on words of 64 rows or of 128. */
#pragma once

#include "gpu/leaf/counts.cuh"

constexpr unsigned GROUP_BITS = 3;
constexpr unsigned GROUP_TREES = 1 << GROUP_BITS;

__device__ inline uint4 operator&(uint4 a, uint4 b) {
    return {a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w};
}

__device__ inline uint4 operator|(uint4 a, uint4 b) {
    return {a.x | b.x, a.y | b.y, a.z | b.z, a.w | b.w};
}

__device__ inline uint4 operator^(uint4 a, uint4 b) {
    return {a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w};
}

/* Adds a and b to a running bit, and returns the carry. */
template <typename Word> __device__ inline Word carry_save(Word &sum, Word a, Word b) {
    Word odd = a ^ b;
    Word carry = (a & b) | (odd & sum);
    sum = sum ^ odd;
    return carry;
}

/* Adds matches(0) to matches(7), asking for each only when it is needed. */
template <typename Word, unsigned BITS, typename Matches>
__device__ inline void add_group(Word (&sums)[BITS], Matches matches) {
    Word fours[2];
#pragma unroll
    for (unsigned i = 0; i < 2; i++) {
        Word low_twos = carry_save(sums[0], matches(4 * i), matches(4 * i + 1));
        Word high_twos = carry_save(sums[0], matches(4 * i + 2), matches(4 * i + 3));
        fours[i] = carry_save(sums[1], low_twos, high_twos);
    }
    Word carry = carry_save(sums[2], fours[0], fours[1]);
#pragma unroll
    for (unsigned bit = GROUP_BITS; bit < BITS; bit++) {
        carry = carry_save(sums[bit], carry, Word{});
    }
}
