/* The canonical sums in plain C, which compilers vectorise for SSE2 and NEON. */
#include "core/cpu/dense/sums.h"

ALWAYS_INLINE double sum_pair(bool euclid, const float *a, const float *b, size_t size) {
    double lanes[DENSE_LANES] = {0};
    size_t at = 0;
    for (; at + DENSE_LANES <= size; at += DENSE_LANES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < DENSE_LANES; lane++) {
            lanes[lane] += dense_term(euclid, a[at + lane], b[at + lane]);
        }
    }
    for (size_t lane = 0; at + lane < size; lane++) {
        lanes[lane] += dense_term(euclid, a[at + lane], b[at + lane]);
    }
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
           ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

void dense_sums(instruction_set isa, const dense_pairs *pairs, double *sums) {
#if defined(__x86_64__)
    if (isa != ISA_PORTABLE) {
        dense_sums_avx2(pairs, sums);
        return;
    }
#endif
    (void)isa;
    for (size_t i = 0; i < pairs->count; i++) {
        sums[i] = pairs->euclid ? sum_pair(true, pairs->query, pairs->rows[i], pairs->size)
                                : sum_pair(false, pairs->query, pairs->rows[i], pairs->size);
    }
}
