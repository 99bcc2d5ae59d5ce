/* What the density kernels share. Distances are in double precision, as on the CPU. */
#pragma once

#include "gpu/stream.cuh"

static_assert(TILE_SAMPLES == WARP, "a warp takes a tile");

__device__ inline double sample_exponent(const cloud_view &cloud, size_t sample,
                                         const double *query) {
    double exponent = cloud.bias[sample];
    for (size_t axis = 0; axis < cloud.axes; axis++) {
        double gap = query[axis] - cloud.coordinates[axis * cloud.stride + sample];
        exponent = fma(-gap, gap, exponent);
    }
    return exponent;
}

/* The same from the dot product of query and sample. */
__device__ inline double expanded_exponent(const cloud_view &cloud, size_t sample,
                                           double query_square, double product) {
    return 2 * product + (cloud.expanded_bias[sample] - query_square);
}

__device__ inline double squared_length(const double *vector, size_t axes) {
    double square = 0;
    for (size_t axis = 0; axis < axes; axis++) {
        square = fma(vector[axis], vector[axis], square);
    }
    return square;
}

/* At least the tile's highest exponent. */
__device__ inline double tile_bound(const cloud_view &cloud, size_t tile, const double *query) {
    double bound = cloud.top_bias[tile];
    for (size_t axis = 0; axis < cloud.axes; axis++) {
        size_t at = axis * cloud.box_stride + tile;
        double gap = fmax(0.0, fmax(cloud.low[at] - query[axis], query[axis] - cloud.high[at]));
        bound = fma(-gap, gap, bound);
    }
    return bound;
}

/* 2^exponent for an exponent up to 0, raised to 2^-FACTOR_RANGE. */
__device__ inline float term_of(double exponent) {
    return exp2f(static_cast<float>(fmax(exponent, static_cast<double>(-FACTOR_RANGE))));
}

__device__ inline double warp_highest(double value) {
    for (unsigned step = WARP / 2; step > 0; step /= 2) {
        value = fmax(value, __shfl_xor_sync(WHOLE_WARP, value, step));
    }
    return value;
}

/* A sum of powers of two that neither overflows nor underflows: value * 2^top. */
struct running_sum {
    double top = -INFINITY, value = 0;

    __device__ void add(double exponent) {
        if (exponent > top) {
            value *= exp2(top - ceil(exponent));
            top = ceil(exponent);
        }
        if (exponent > -INFINITY) {
            value += term_of(exponent - top);
        }
    }

    /* log2 of the whole warp's sum. */
    __device__ double merge_warp() const {
        double highest = warp_highest(top);
        double total = value > 0 ? value * exp2(top - highest) : 0;
        for (unsigned step = WARP / 2; step > 0; step /= 2) {
            total += __shfl_xor_sync(WHOLE_WARP, total, step);
        }
        return highest + log2(total);
    }
};

/* products[query][sample], which cuBLAS sees as the transpose. */
inline status multiply_cloud(task *t, stream *s, const cloud_view &cloud, const double *queries,
                             size_t query_count, double *products) {
    const double one = 1;
    const double zero = 0;
    int samples = static_cast<int>(cloud.stride);
    int axes = static_cast<int>(cloud.axes);
    cublasHandle_t blas = nullptr;
    TRY(stream_blas(t, s, &blas));
    return cublas_status(
        t, cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, samples, static_cast<int>(query_count), axes,
                       &one, cloud.coordinates, samples, queries, axes, &zero, products, samples));
}
