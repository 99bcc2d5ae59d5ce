/* Intensities as a sparse product of mark factors and position patches, with the bounds that
 * core/cpu/density/intensity.c uses. Queries go in groups of 32 with like marks, which need much
 * the same patches. One pass weighs the tiles for each query, and the next sums the strips.
 *
 * Bounds are whole exponents, so that testing a patch takes no double precision. */
#pragma once

#include "gpu/density/terms.cuh"

constexpr unsigned GROUP_QUERIES = WARP;
constexpr unsigned PART_WARPS = 4;

/* Exponents are clamped to this either way, so that three add up within an int. A sum whose base
 * is not well inside that range is left unsettled. */
constexpr int FARTHEST_EXPONENT = 1 << 29;
constexpr int FARTHEST_BASE = FARTHEST_EXPONENT / 4;
constexpr float LIFT = static_cast<float>(1ULL << FACTOR_LIFT);

struct intensity_round {
    cloud_view positions, marks;
    const strip *strips;
    const patch *patches;
    const float *values;
    unsigned strip_count, columns, query_count, groups;
    unsigned parts;     /* blocks that share out the tiles of one strip and group */
    int least_rise;     /* a patch further than this below a sum's base does not matter */
    int most_rise;      /* and one further above it could overflow */
    int floor_exponent; /* every sum's base, if there is a floor */
    double log_scale, floor;
    const double *queries;
    const double *products; /* [query][sample]; null for the direct loop */
    int *peaks;             /* [group][tile][query]: the highest mark exponent, rounded up */
    int *top_peaks;         /* [group][tile]: the highest of those */
    int *bases;             /* [group][strip][query]; null with a floor */
    float *factors; /* [query][sample], relative to the peak; unset where the tile cannot matter */
    float *sums;    /* [part][query][strip][bin], relative to the base */
    float *out;
    unsigned *unsettled;
};

template <typename Real> __host__ __device__ inline int clamp_exponent(Real whole) {
    constexpr Real FARTHEST = FARTHEST_EXPONENT;
    return static_cast<int>(whole > -FARTHEST ? (whole < FARTHEST ? whole : FARTHEST) : -FARTHEST);
}

__device__ inline int warp_highest(int value) {
    for (unsigned step = WARP / 2; step > 0; step /= 2) {
        value = max(value, __shfl_xor_sync(WHOLE_WARP, value, step));
    }
    return value;
}

__device__ inline size_t base_place(const intensity_round &r, unsigned query, unsigned strip) {
    return (size_t{query / GROUP_QUERIES} * r.strip_count + strip) * GROUP_QUERIES +
           query % GROUP_QUERIES;
}

__device__ inline int base_of(const intensity_round &r, unsigned query, unsigned strip) {
    return r.bases ? r.bases[base_place(r, query, strip)] : r.floor_exponent;
}

__device__ inline float *sums_of(const intensity_round &r, unsigned part, unsigned query) {
    return r.sums + (size_t{part} * r.query_count + query) * r.strip_count * STRIP_BINS;
}

/* Fills the bases, if there are any, and the sums. */
status queue_strip_sums(task *t, stream *s, const intensity_round &r);
