/* What the CPU's density kernels share. */
#pragma once

#include "core/cpu/blas.h"
#include "core/cpu/density/loops.h"

static inline double squared_length(const double *vector, size_t axes) {
    double square = 0;
    for (size_t axis = 0; axis < axes; axis++) {
        square += vector[axis] * vector[axis];
    }
    return square;
}

/* products[query][sample] */
static inline void multiply_cloud(const cloud_view *cloud, const double *queries, size_t count,
                                  double *products) {
    blas_multiply_doubles(&(blas_double_product){
        .rows = count,
        .columns = cloud->stride,
        .depth = cloud->axes,
        .a = queries,
        .a_stride = cloud->axes,
        .b = cloud->coordinates,
        .b_stride = cloud->stride,
        .out = products,
        .out_stride = cloud->stride,
    });
}

/* A sum of powers of two that neither overflows nor underflows: value * 2^top. */
typedef struct {
    double top, value;
} running_sum;

static inline void running_sum_add(running_sum *sum, const density_loops *loops,
                                   const double *exponents, double highest) {
    if (highest > sum->top) {
        double top = ceil(highest);
        sum->value *= power_of_two(sum->top - top);
        sum->top = top;
    }
    sum->value += loops->sum(exponents, sum->top);
}
