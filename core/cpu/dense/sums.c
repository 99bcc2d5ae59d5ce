/* The canonical sums in plain C, which compilers vectorise for SSE2 and NEON. */
#include "core/cpu/dense/sums.h"

ALWAYS_INLINE double sum_pair(dense_formula formula, datatype type, const float *a, const void *b,
                              size_t size) {
    double lanes[DENSE_LANES] = {0};
    size_t at = 0;
    for (; at + DENSE_LANES <= size; at += DENSE_LANES) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < DENSE_LANES; lane++) {
            lanes[lane] += dense_term(formula, a[at + lane], dense_cell(type, b, at + lane));
        }
    }
    for (size_t lane = 0; at + lane < size; lane++) {
        lanes[lane] += dense_term(formula, a[at + lane], dense_cell(type, b, at + lane));
    }
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
           ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

ALWAYS_INLINE void sum_all(dense_formula formula, datatype type, const dense_pairs *pairs,
                           double *sums) {
    for (size_t i = 0; i < pairs->count; i++) {
        sums[i] = sum_pair(formula, type, pairs->query, pairs->rows[i], pairs->size);
    }
}

void dense_sums(instruction_set isa, const dense_pairs *pairs, double *sums) {
#if defined(__x86_64__)
    if (isa != ISA_PORTABLE) {
        dense_sums_avx2(pairs, sums);
        return;
    }
#endif
    (void)isa;
    DENSE_SPECIALISE(sum_all, pairs, sums)
}
