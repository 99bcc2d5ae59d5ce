/* The canonical sums of dense_score.h on the CPU: the same bits from every instruction set. */
#pragma once

#include "core/base/runtime.h"
#include "core/compute/operations/dense_score.h"

/* One query against rows that may lie anywhere. Four or more rows at once are faster than one. */
typedef struct {
    dense_formula formula;
    size_t size;
    const float *query;
    const float *const *rows;
    size_t count;
} dense_pairs;

void dense_sums(instruction_set isa, const dense_pairs *pairs, double *sums);
void dense_sums_avx2(const dense_pairs *pairs, double *sums);

static inline double dense_sum(instruction_set isa, dense_formula formula, const float *a,
                               const float *b, size_t size) {
    double sum = 0;
    dense_sums(isa, &(dense_pairs){formula, size, a, &b, 1}, &sum);
    return sum;
}
