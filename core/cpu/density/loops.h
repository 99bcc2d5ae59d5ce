/* The inner loops of the density kernels, once for each instruction set. */
#pragma once

#include "core/base/runtime.h"
#include "core/compute/operations/density.h"

/* One query's share of a patch: sums[bin] += scale * sum over samples of factor * patch value. */
typedef struct {
    const float *factors;
    double scale;
    double *sums;
} patch_use;

typedef struct {
    double low[MOST_POSITION_AXES], high[MOST_POSITION_AXES];
    double top_bias;
    /* The strip again in floats, measured from the middle of the box and from the top bias. */
    float offsets[MOST_POSITION_AXES][STRIP_BINS], biases[STRIP_BINS];
    bool is_narrow;
} strip_box;

/* Up to these, floats err by under 3e-5 in the terms that lead a sparse patch. */
enum { NARROW_BOX_WIDTH = 16, SPARSE_PATCH_DEPTH = 64 };

/* A patch that is made as it is used, and only for the samples whose terms may reach 2^least. Its
 * box is narrow, and `most` is within SPARSE_PATCH_DEPTH of the top bias. */
typedef struct {
    const cloud_view *positions;
    size_t tile;
    const strip_box *box;
    double most;
    const double *mark_exponents;
    double least;
} sparse_patch;

typedef struct {
    /* For each tile, at least its highest exponent. Fills box_stride values. */
    void (*bound_tiles)(const cloud_view *cloud, const double *query, double *bounds);
    /* A tile's exponents. Returns the highest. */
    double (*exponents)(const cloud_view *cloud, size_t tile, const double *query, double *out);
    /* The same from the dot products of query and samples, in place. */
    double (*expand)(const double *expanded_bias, double query_square, double *products);
    /* A tile's factors, relative to 2^top, which no exponent exceeds. */
    void (*factors)(const double *exponents, double top, float *out);
    /* The sum of 2^(exponent - top) over a tile. */
    double (*sum)(const double *exponents, double top);
    void (*fill_patch)(const cloud_view *positions, size_t tile, const strip *bins, double most,
                       float *values);
    void (*apply_patch)(const float *values, const patch_use *uses, size_t count);
    void (*box_strip)(const strip *bins, size_t axes, strip_box *out);
    void (*apply_sparse_patch)(const sparse_patch *patch, const patch_use *use);
    /* max(lowest, shift + log(sum)) for a strip. */
    void (*logarithms)(const double *sums, float shift, float lowest, float *out);
    /* totals = max(lowest, log(exp(totals) + exp(logs + shifts))). Only totals may be infinite. */
    void (*add_logarithms)(float *totals, const float *logs, const float *shifts, float lowest,
                           size_t count);
} density_loops;

extern const density_loops density_loops_portable, density_loops_avx2, density_loops_avx512,
    density_loops_neon;

const density_loops *density_loops_for(instruction_set isa);

ALWAYS_INLINE void prefetch(const void *start, size_t bytes) {
    enum { LINE_BYTES = 64 };
    for (size_t at = 0; at < bytes; at += LINE_BYTES) {
        __builtin_prefetch((const char *)start + at);
    }
}

/* fmax() is a library call unless NaN is ruled out. */
static inline double larger(double a, double b) {
    return a > b ? a : b;
}

/* 2^exponent for a whole number; 0 below the normal doubles. The exponent is at most 1023. */
static inline double power_of_two(double exponent) {
    uint64_t bits = (uint64_t)((int64_t)larger(exponent, -1023) + 1023) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}
