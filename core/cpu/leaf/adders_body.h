/* Adds planes into bit-sliced counts, and compares those. A part of loops_body.h. */
#pragma once

#include "core/cpu/leaf/match_body.h"

enum { GROUP_TREES = LEAF_GROUP_TREES, GROUP_BITS = LEAF_LEAST_COUNT_PLANES };

/* What is carried out of the lowest bit by each pair of a group's trees. */
typedef struct {
    _Alignas(CACHE_LINE) bit_vector of_pair[GROUP_TREES / 2][PLANE_VECTORS];
} group_carries;

/* Adds a and b to a running bit, and leaves the carry in a. */
static inline void carry_save(bit_vector *sum, bit_vector *a, const bit_vector *b) {
    bit_vector odd = *a ^ *b;
    *a = (*a & *b) | (odd & *sum);
    *sum ^= odd;
}

static inline void clear_plane(bit_vector *plane) {
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        plane[i] = (bit_vector){0};
    }
}

/* The counts' lowest bit stays in registers while a group is added to it, two trees at a time. */
typedef struct {
    bit_vector sums[PLANE_VECTORS];
} lowest_bit;

ALWAYS_INLINE void copy_plane(bit_vector *to, const bit_vector *from) {
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        to[i] = from[i];
    }
}

/* Only the first `weight` of each three planes are read. */
ALWAYS_INLINE void add_pair(lowest_bit *lowest, three_planes one, three_planes other, size_t weight,
                            bit_vector *carries) {
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        bit_vector carry = one.a[i];
        bit_vector rows = other.a[i];
        if (weight >= 2) {
            carry &= one.b[i];
            rows &= other.b[i];
        }
        if (weight >= 3) {
            carry &= one.c[i];
            rows &= other.c[i];
        }
        carry_save(&lowest->sums[i], &carry, &rows);
        carries[i] = carry;
    }
}

/* Adds the pairs' carries into the counts' bits from 1 up. */
ALWAYS_INLINE void add_carries(const group_carries *pairs, leaf_plane *counts, size_t stride,
                               size_t bits) {
    bit_vector carries[PLANE_VECTORS];
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        bit_vector waiting[GROUP_BITS];
        bit_vector sums[GROUP_BITS - 1];
#pragma GCC unroll 4
        for (size_t bit = 1; bit < GROUP_BITS; bit++) {
            sums[bit - 1] = ((bit_vector *)&counts[bit * stride])[i];
        }
#pragma GCC unroll 16
        for (size_t pair = 0; pair < GROUP_TREES / 2; pair++) {
            bit_vector carry = pairs->of_pair[pair][i];
            size_t levels = __builtin_ctzll(~pair);
#pragma GCC unroll 4
            for (size_t level = 0; level < levels; level++) {
                carry_save(&sums[level], &carry, &waiting[level]);
            }
            waiting[levels] = carry;
        }
#pragma GCC unroll 4
        for (size_t bit = 1; bit < GROUP_BITS; bit++) {
            ((bit_vector *)&counts[bit * stride])[i] = sums[bit - 1];
        }
        carries[i] = waiting[GROUP_BITS - 1];
    }
    for (size_t bit = GROUP_BITS; bit < bits; bit++) {
        bit_vector *sums = (bit_vector *)&counts[bit * stride];
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            bit_vector before = sums[i];
            sums[i] = before ^ carries[i];
            carries[i] &= before;
        }
    }
}

/* Keeps the rows whose count is at least `least`, which `bits` can hold. False if none are left. */
static bool keep_counts_from(const leaf_plane *counts, size_t stride, size_t bits, size_t least,
                             leaf_plane *rows) {
    bit_vector enough[PLANE_VECTORS];
    copy_plane(enough, (bit_vector *)rows);
    for (size_t bit = 0; bit < bits; bit++) {
        const bit_vector *plane = (const bit_vector *)&counts[bit * stride];
        bit_vector is_clear = (bit_vector){0} + ((least >> bit & 1) - 1);
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            enough[i] = (enough[i] & plane[i]) | ((enough[i] | plane[i]) & is_clear);
        }
    }
    bit_vector any = {0};
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        any |= ((bit_vector *)rows)[i] &= enough[i];
    }
    return any_lane((cell_vector)any);
}
