/* All that akin asks of OpenBLAS. It runs on the calling thread; callers split rows on the pool. */
#pragma once

#include "core/base/task.h"

/* Once, before any product. Refuses a build of OpenBLAS that is unsafe to call from threads. */
status blas_prepare(task *t);
const char *blas_core_name(void);

/* out = a b + keep * out, with every matrix row after row. */
typedef struct {
    size_t rows, columns, depth;
    const float *a; /* rows x depth */
    size_t a_stride;
    const float *b; /* depth x columns; columns x depth if transposed */
    size_t b_stride;
    bool b_transposed;
    float *out; /* rows x columns */
    size_t out_stride;
    float keep;
} blas_product;

void blas_multiply(const blas_product *product);

/* The same, for products that would cancel in float32. */
typedef struct {
    size_t rows, columns, depth;
    const double *a;
    size_t a_stride;
    const double *b;
    size_t b_stride;
    bool b_transposed;
    double *out;
    size_t out_stride;
    double keep;
} blas_double_product;

void blas_multiply_doubles(const blas_double_product *product);
