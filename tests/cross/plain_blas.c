/* blas.h as plain loops, so that the Arm build needs no Arm libraries. */
#include "core/cpu/blas.h"

status blas_prepare(task *t) {
    (void)t;
    return STATUS_OK;
}

#define MULTIPLY(p)                                                                                \
    for (size_t i = 0; i < (p)->rows * (p)->columns; i++) {                                        \
        size_t row = i / (p)->columns;                                                             \
        size_t column = i % (p)->columns;                                                          \
        size_t place = row * (p)->out_stride + column;                                             \
        double sum = (p)->keep == 0 ? 0 : (p)->keep * (p)->out[place];                             \
        for (size_t at = 0; at < (p)->depth; at++) {                                               \
            size_t in_b =                                                                          \
                (p)->b_transposed ? column * (p)->b_stride + at : at * (p)->b_stride + column;     \
            sum += (p)->a[row * (p)->a_stride + at] * (p)->b[in_b];                                \
        }                                                                                          \
        (p)->out[place] = sum;                                                                     \
    }

void blas_multiply(const blas_product *product) {
    MULTIPLY(product)
}

void blas_multiply_doubles(const blas_double_product *product) {
    MULTIPLY(product)
}
