/* The density loops in vector extensions. The file that includes this one defines LANES, the types
 * `floats` and `doubles` of one register each, and these functions on them: floats_fma(),
 * floats_max(), doubles_fma(), doubles_max(), narrow() and widen(). */
#pragma once

#include "core/cpu/density/loops.h"

#define UNROLLED _Pragma("GCC unroll 16")

typedef int32_t integers __attribute__((vector_size(LANES * 4)));
typedef int64_t masks __attribute__((vector_size(LANES * 4)));

enum {
    HALF = LANES / 2,
    TILE_VECTORS = TILE_SAMPLES / HALF, /* of doubles */
    STRIP_VECTORS = STRIP_BINS / LANES  /* of floats */
};

static inline doubles load_doubles(const double *from) {
    doubles loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

static inline floats load_floats(const float *from) {
    floats loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

static inline void store_doubles(double *to, doubles values) {
    memcpy(to, &values, sizeof values);
}

static inline void store_floats(float *to, floats values) {
    memcpy(to, &values, sizeof values);
}

static inline doubles all_doubles(double value) {
    return value - (doubles){0};
}

static inline floats all_floats(float value) {
    return value - (floats){0};
}

/* 2^(FACTOR_LIFT + exponent) to 2e-7, for exponents from -FACTOR_RANGE to 0. */
static inline floats lifted_power(floats exponent) {
    /* Adding this rounds to a whole number, and leaves it in the low bits. */
    floats rounder = all_floats(0x1.8p23F + 127 + FACTOR_LIFT);
    floats rounded = exponent + rounder;
    floats rest = exponent - (rounded - rounder);
    /* By pairs, as Estrin does, since short loops wait on the length of the chain. */
    floats square = rest * rest;
    floats high = floats_fma(rest, all_floats(0.00132647273F), all_floats(0.00967151305F));
    floats middle = floats_fma(rest, all_floats(0.0555073375F), all_floats(0.240222421F));
    floats low = floats_fma(rest, all_floats(0.693146978F), all_floats(1));
    floats series = floats_fma(floats_fma(high, square, middle), square, low);
    return series * (floats)(((integers)rounded & 0xff) << 23);
}

/* The same for any exponents up to 0. */
static inline floats factors_of(doubles first, doubles second) {
    doubles lowest = all_doubles(-FACTOR_RANGE);
    return lifted_power(narrow(doubles_max(first, lowest), doubles_max(second, lowest)));
}

static inline double highest_lane(doubles values) {
    double top = values[0];
    UNROLLED for (size_t lane = 1; lane < HALF; lane++) {
        top = larger(top, values[lane]);
    }
    return top;
}

static inline double store_and_find_highest(const doubles *values, double *out) {
    doubles highest[2] = {values[0], values[1]};
    UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
        store_doubles(out + v * HALF, values[v]);
        highest[v % 2] = v < 2 ? values[v] : doubles_max(highest[v % 2], values[v]);
    }
    return highest_lane(doubles_max(highest[0], highest[1]));
}

static void bound_tiles(const cloud_view *cloud, const double *query, double *bounds) {
    for (size_t first = 0; first < cloud->box_stride; first += TILE_SAMPLES) {
        doubles squares[TILE_VECTORS] = {0};
        for (size_t axis = 0; axis < cloud->axes; axis++) {
            const double *low = cloud->low + axis * cloud->box_stride + first;
            const double *high = cloud->high + axis * cloud->box_stride + first;
            doubles at = all_doubles(query[axis]);
            UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
                doubles gap = doubles_max(load_doubles(low + v * HALF) - at,
                                          at - load_doubles(high + v * HALF));
                gap = doubles_max(gap, all_doubles(0));
                squares[v] = doubles_fma(gap, gap, squares[v]);
            }
        }
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
            size_t tile = first + v * HALF;
            store_doubles(bounds + tile, load_doubles(cloud->top_bias + tile) - squares[v]);
        }
    }
}

static double exponents(const cloud_view *cloud, size_t tile, const double *query, double *out) {
    doubles values[TILE_VECTORS];
    UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
        values[v] = load_doubles(cloud->bias + tile * TILE_SAMPLES + v * HALF);
    }
    for (size_t axis = 0; axis < cloud->axes; axis++) {
        const double *row = cloud->coordinates + axis * cloud->stride + tile * TILE_SAMPLES;
        doubles at = all_doubles(query[axis]);
        UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
            doubles gap = at - load_doubles(row + v * HALF);
            values[v] = doubles_fma(-gap, gap, values[v]);
        }
    }
    return store_and_find_highest(values, out);
}

static double expand(const double *expanded_bias, double query_square, double *products) {
    doubles values[TILE_VECTORS];
    UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) {
        values[v] = doubles_fma(load_doubles(products + v * HALF), all_doubles(2),
                                load_doubles(expanded_bias + v * HALF) - query_square);
    }
    return store_and_find_highest(values, products);
}

static void factors(const double *of, double top, float *out) {
    UNROLLED for (size_t i = 0; i < TILE_SAMPLES; i += LANES) {
        store_floats(out + i,
                     factors_of(load_doubles(of + i) - top, load_doubles(of + i + HALF) - top));
    }
}

static double sum(const double *of, double top) {
    floats total = {0};
    UNROLLED for (size_t i = 0; i < TILE_SAMPLES; i += LANES) {
        total += factors_of(load_doubles(of + i) - top, load_doubles(of + i + HALF) - top);
    }
    doubles halves = widen(total, 0) + widen(total, 1);
    double result = 0;
    UNROLLED for (size_t lane = 0; lane < HALF; lane++) {
        result += halves[lane];
    }
    return result * power_of_two(-FACTOR_LIFT);
}

/* One sample's factors at LANES bins. */
ALWAYS_INLINE floats patch_row(const double *sample, size_t stride, size_t axes, const strip *bins,
                               size_t bin, double most) {
    doubles first = load_doubles(bins->bias + bin) - most;
    doubles second = load_doubles(bins->bias + bin + HALF) - most;
    UNROLLED for (size_t axis = 0; axis < axes; axis++) {
        double at = sample[axis * stride];
        doubles gap = load_doubles(bins->coordinates[axis] + bin) - at;
        first = doubles_fma(-gap, gap, first);
        gap = load_doubles(bins->coordinates[axis] + bin + HALF) - at;
        second = doubles_fma(-gap, gap, second);
    }
    return factors_of(first, second);
}

ALWAYS_INLINE void fill_along(const cloud_view *positions, size_t tile, const strip *bins,
                              double most, size_t axes, float *restrict values) {
    const double *samples = positions->coordinates + tile * TILE_SAMPLES;
    size_t stride = positions->stride;
    strip own = *bins; /* which no store can change, so it stays in registers */
    for (size_t bin = 0; bin < STRIP_BINS; bin += LANES) {
        _Pragma("GCC unroll 4") for (size_t i = 0; i < TILE_SAMPLES; i++) {
            store_floats(values + i * STRIP_BINS + bin,
                         patch_row(samples + i, stride, axes, &own, bin, most));
        }
    }
}

static void fill_patch(const cloud_view *positions, size_t tile, const strip *bins, double most,
                       float *values) {
    switch (positions->axes) {
    case 1: fill_along(positions, tile, bins, most, 1, values); break;
    case 2: fill_along(positions, tile, bins, most, 2, values); break;
    default: fill_along(positions, tile, bins, most, MOST_POSITION_AXES, values);
    }
}

/* The totals of the even samples, then of the odd. */
ALWAYS_INLINE void add_totals(const floats *totals, const patch_use *use) {
    doubles scale = all_doubles(use->scale);
    UNROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
        floats total = totals[v] + totals[STRIP_VECTORS + v];
        double *sums = use->sums + v * LANES;
        store_doubles(sums, doubles_fma(widen(total, 0), scale, load_doubles(sums)));
        sums += HALF;
        store_doubles(sums, doubles_fma(widen(total, 1), scale, load_doubles(sums)));
    }
}

/* Even and odd samples are summed apart to hide latency. The order is the same for any `count`, so
 * an answer does not depend on its batch. */
ALWAYS_INLINE void apply_together(const float *values, const patch_use *uses, size_t count) {
    floats totals[2][2 * STRIP_VECTORS] = {0};
    /* Unrolled any further, the compiler loads everything first and spills it. */
    _Pragma("GCC unroll 2") for (size_t pair = 0; pair < TILE_SAMPLES; pair += 2) {
        UNROLLED for (size_t v = 0; v < 2 * STRIP_VECTORS; v++) {
            size_t odd = v / STRIP_VECTORS;
            floats row = load_floats(values + pair * STRIP_BINS + v * LANES);
            UNROLLED for (size_t use = 0; use < count; use++) {
                floats factor = all_floats(uses[use].factors[pair + odd]);
                totals[use][v] = floats_fma(row, factor, totals[use][v]);
            }
        }
    }
    UNROLLED for (size_t use = 0; use < count; use++) {
        add_totals(totals[use], &uses[use]);
    }
}

static void apply_patch(const float *values, const patch_use *uses, size_t count) {
    for (; count >= 2; count -= 2, uses += 2) {
        apply_together(values, uses, 2);
    }
    if (count == 1) {
        apply_together(values, uses, 1);
    }
}

/* The highest of a strip's values, or with a sign of -1 the lowest. */
ALWAYS_INLINE double extreme(const double *values, double sign) {
    doubles found = load_doubles(values) * sign;
    UNROLLED for (size_t bin = HALF; bin < STRIP_BINS; bin += HALF) {
        found = doubles_max(found, load_doubles(values + bin) * sign);
    }
    return sign * highest_lane(found);
}

static void box_strip(const strip *bins, size_t axes, strip_box *out) {
    out->top_bias = extreme(bins->bias, 1);
    out->is_narrow = true;
    for (size_t bin = 0; bin < STRIP_BINS; bin++) {
        out->biases[bin] = (float)(bins->bias[bin] - out->top_bias);
    }
    for (size_t axis = 0; axis < axes; axis++) {
        out->low[axis] = extreme(bins->coordinates[axis], -1);
        out->high[axis] = extreme(bins->coordinates[axis], 1);
        out->is_narrow &= out->high[axis] - out->low[axis] <= NARROW_BOX_WIDTH;
        double middle = (out->low[axis] + out->high[axis]) / 2;
        for (size_t bin = 0; bin < STRIP_BINS; bin++) {
            out->offsets[axis][bin] = (float)(bins->coordinates[axis][bin] - middle);
        }
    }
}

/* A bit for each sample that may matter. */
ALWAYS_INLINE uint32_t find_near_samples(const sparse_patch *p, size_t axes) {
    static const int64_t lane_bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
    const double *samples = p->positions->coordinates + p->tile * TILE_SAMPLES;
    masks bits;
    masks found = {0};
    memcpy(&bits, lane_bits, sizeof bits);
    UNROLLED for (size_t i = 0; i < TILE_SAMPLES; i += HALF) {
        doubles bound = load_doubles(p->mark_exponents + i) + p->box->top_bias;
        UNROLLED for (size_t axis = 0; axis < axes; axis++) {
            doubles at = load_doubles(samples + axis * p->positions->stride + i);
            doubles gap = doubles_max(p->box->low[axis] - at, at - p->box->high[axis]);
            gap = doubles_max(gap, all_doubles(0));
            bound = doubles_fma(-gap, gap, bound);
        }
        found |= (masks)(bound >= all_doubles(p->least)) & (bits << i);
    }
    int64_t near = 0;
    UNROLLED for (size_t lane = 0; lane < HALF; lane++) {
        near |= found[lane];
    }
    return (uint32_t)near;
}

ALWAYS_INLINE void apply_sparse_along(const sparse_patch *p, const patch_use *use, size_t axes) {
    const double *samples = p->positions->coordinates + p->tile * TILE_SAMPLES;
    uint32_t near = find_near_samples(p, axes);
    floats totals[2 * STRIP_VECTORS] = {0};
    const strip_box *box = p->box;
    floats biases[STRIP_VECTORS];
    UNROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
        biases[v] = load_floats(box->biases + v * LANES) + (float)(box->top_bias - p->most);
    }
    float places[MOST_POSITION_AXES][TILE_SAMPLES];
    UNROLLED for (size_t axis = 0; axis < axes; axis++) {
        const double *along = samples + axis * p->positions->stride;
        double middle = (box->low[axis] + box->high[axis]) / 2;
        UNROLLED for (size_t i = 0; i < TILE_SAMPLES; i += LANES) {
            store_floats(places[axis] + i, narrow(load_doubles(along + i) - middle,
                                                  load_doubles(along + i + HALF) - middle));
        }
    }
    for (; near != 0; near &= near - 1) {
        size_t i = (size_t)__builtin_ctz(near);
        UNROLLED for (size_t v = 0; v < STRIP_VECTORS; v++) {
            floats exponent = biases[v];
            UNROLLED for (size_t axis = 0; axis < axes; axis++) {
                floats gap = load_floats(box->offsets[axis] + v * LANES) - places[axis][i];
                exponent = floats_fma(-gap, gap, exponent);
            }
            floats row = lifted_power(floats_max(exponent, all_floats(-FACTOR_RANGE)));
            totals[v] = floats_fma(row, all_floats(use->factors[i]), totals[v]);
        }
    }
    add_totals(totals, use);
}

static void apply_sparse_patch(const sparse_patch *p, const patch_use *use) {
    switch (p->positions->axes) {
    case 1: apply_sparse_along(p, use, 1); break;
    case 2: apply_sparse_along(p, use, 2); break;
    default: apply_sparse_along(p, use, MOST_POSITION_AXES);
    }
}

static inline floats shifted_logarithm(floats value, floats shift) {
    enum { ROOT_OF_HALF = 0x3f3504f3, FRACTION = 0x7fffff };
    integers bits = (integers)value - ROOT_OF_HALF;
    floats twos = __builtin_convertvector(bits >> 23, floats);
    floats near_one = (floats)((bits & FRACTION) + ROOT_OF_HALF);
    floats ratio = (near_one - 1) / (near_one + 1);
    floats square = ratio * ratio;
    floats series = floats_fma(square, all_floats(2.0F / 7), all_floats(2.0F / 5));
    series = floats_fma(series, square, all_floats(2.0F / 3));
    series = floats_fma(series, square, all_floats(2));
    return floats_fma(series, ratio, floats_fma(twos, all_floats((float)M_LN2), shift));
}

static void logarithms(const double *sums, float shift, float lowest, float *out) {
    UNROLLED for (size_t bin = 0; bin < STRIP_BINS; bin += LANES) {
        floats value = narrow(load_doubles(sums + bin), load_doubles(sums + bin + HALF));
        store_floats(out + bin,
                     floats_max(shifted_logarithm(value, all_floats(shift)), all_floats(lowest)));
    }
}

static inline floats sum_of_logarithms(floats a, floats b, float lowest) {
    floats gap = floats_max(-floats_max(a - b, b - a), all_floats(-32)) * (float)M_LOG2E;
    floats lesser = factors_of(widen(gap, 0), widen(gap, 1)) * (float)power_of_two(-FACTOR_LIFT);
    return floats_max(shifted_logarithm(1 + lesser, floats_max(a, b)), all_floats(lowest));
}

static void add_logarithms(float *totals, const float *logs, const float *shifts, float lowest,
                           size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        floats added = load_floats(logs + i) + load_floats(shifts + i);
        store_floats(totals + i, sum_of_logarithms(load_floats(totals + i), added, lowest));
    }
    for (; i < count; i++) {
        totals[i] =
            sum_of_logarithms(all_floats(totals[i]), all_floats(logs[i] + shifts[i]), lowest)[0];
    }
}

#define DENSITY_LOOPS                                                                              \
    {                                                                                              \
        bound_tiles, exponents, expand, factors, sum, fill_patch, apply_patch, box_strip,          \
            apply_sparse_patch, logarithms, add_logarithms                                         \
    }
