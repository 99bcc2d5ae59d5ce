/* The canonical sums in plain C, which compilers vectorise for SSE2 and NEON. */
#include "core/cpu/dense/sums.h"

ALWAYS_INLINE double sum_pair(dense_formula formula, const float *a, const float *b, size_t size) {
    double lanes[DENSE_LANES] = {0};
    size_t at = 0;
    for (; at + DENSE_LANES <= size; at += DENSE_LANES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < DENSE_LANES; lane++) {
            lanes[lane] += dense_term(formula, a[at + lane], b[at + lane]);
        }
    }
    for (size_t lane = 0; at + lane < size; lane++) {
        lanes[lane] += dense_term(formula, a[at + lane], b[at + lane]);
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
        const float *row = pairs->rows[i];
        switch (pairs->formula) {
        case DENSE_PRODUCT:
            sums[i] = sum_pair(DENSE_PRODUCT, pairs->query, row, pairs->size);
            break;
        case DENSE_EUCLID: sums[i] = sum_pair(DENSE_EUCLID, pairs->query, row, pairs->size); break;
        case DENSE_MANHATTAN:
            sums[i] = sum_pair(DENSE_MANHATTAN, pairs->query, row, pairs->size);
            break;
        }
    }
}
