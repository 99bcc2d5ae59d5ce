/* The canonical sums of dense_score.h on the CPU: the same bits from every instruction set. */
#pragma once

#include "core/base/runtime.h"
#include "core/compute/operations/dense_score.h"

/* One query against rows that may lie anywhere. Four or more rows at once are faster than one. */
typedef struct {
    dense_formula formula;
    size_t size;
    const float *query;
    const void *const *rows;
    size_t count;
    datatype datatype; /* of the rows */
} dense_pairs;

/* Calls an inline loop with the formula and the datatype as constants. */
#define DENSE_SPECIALISE(loop, pairs, sums)                                                        \
    switch ((pairs)->formula) {                                                                    \
    case DENSE_PRODUCT: DENSE_BY_DATATYPE(loop, DENSE_PRODUCT, pairs, sums) break;                 \
    case DENSE_EUCLID: DENSE_BY_DATATYPE(loop, DENSE_EUCLID, pairs, sums) break;                   \
    case DENSE_MANHATTAN: DENSE_BY_DATATYPE(loop, DENSE_MANHATTAN, pairs, sums) break;             \
    }
#define DENSE_BY_DATATYPE(loop, formula, pairs, sums)                                              \
    switch ((pairs)->datatype) {                                                                   \
    case DATATYPE_FLOAT16: loop(formula, DATATYPE_FLOAT16, pairs, sums); break;                    \
    case DATATYPE_UINT8: loop(formula, DATATYPE_UINT8, pairs, sums); break;                        \
    default: loop(formula, DATATYPE_FLOAT32, pairs, sums);                                         \
    }

void dense_sums(instruction_set isa, const dense_pairs *pairs, double *sums);
void dense_sums_avx2(const dense_pairs *pairs, double *sums);

static inline double dense_sum(instruction_set isa, dense_formula formula, const float *a,
                               const float *b, size_t size) {
    double sum = 0;
    const void *row = b;
    dense_sums(isa, &(dense_pairs){formula, size, a, &row, 1, DATATYPE_FLOAT32}, &sum);
    return sum;
}
