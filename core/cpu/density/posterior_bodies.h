/* The posterior loops in vector extensions, on what loop_bodies.h needs and defines. */
#pragma once

#include <float.h>

#include "core/cpu/density/loop_bodies.h"
#include "core/cpu/density/posterior_loops.h"

enum { PANEL_VECTORS = PANEL_BINS / HALF };

static inline doubles choose(masks which, doubles chosen, doubles other) {
    return (doubles)(((masks)chosen & which) | ((masks)other & ~which));
}

static inline double sum_of_lanes(doubles values) {
    double total = 0;
    UNROLLED for (size_t lane = 0; lane < HALF; lane++) {
        total += values[lane];
    }
    return total;
}

static double highest(const double *values, size_t count) {
    doubles tops[2] = {all_doubles(-INFINITY), all_doubles(-INFINITY)};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        tops[0] = doubles_max(tops[0], load_doubles(values + i));
        tops[1] = doubles_max(tops[1], load_doubles(values + i + HALF));
    }
    double top = highest_lane(doubles_max(tops[0], tops[1]));
    for (; i < count; i++) {
        top = larger(top, values[i]);
    }
    return top;
}

/* To 1e-11, for values up to 0. Zero where it would be subnormal. */
static inline doubles exponential(doubles value) {
    static const double terms[] = {1. / 362880, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120,
                                   1. / 24,     1. / 6,     1. / 2,    1,        1};
    /* Adding this rounds to a whole number, and leaves it in the low bits. */
    doubles rounder = all_doubles(0x1.8p52 + 1023);
    doubles rounded = doubles_fma(value, all_doubles(M_LOG2E), rounder);
    doubles rest = doubles_fma(rounded - rounder, all_doubles(-M_LN2), value);
    doubles series = all_doubles(terms[0]);
    UNROLLED for (size_t i = 1; i < COUNT_OF(terms); i++) {
        series = doubles_fma(series, rest, all_doubles(terms[i]));
    }
    doubles power = (doubles)(((masks)rounded & 0x7ff) << 52);
    return choose((masks)(value > all_doubles(-708)), series * power, all_doubles(0));
}

static void weigh(const filter_row *row, const double *logs, size_t count, double top,
                  double masses[2]) {
    filter_row r = *row;
    doubles continuous = {0};
    doubles fragmented = {0};
    size_t whole = count / PANEL_BINS * PANEL_BINS;
    double rest[PANEL_BINS];
    for (size_t i = 0; i < PANEL_BINS; i++) {
        rest[i] = whole + i < count ? logs[whole + i] : -INFINITY;
    }
    for (size_t first = 0; first < count; first += PANEL_BINS) {
        const double *from = first < whole ? logs + first : rest;
        UNROLLED for (size_t i = 0; i < PANEL_BINS; i += HALF) {
            doubles gain = exponential(load_doubles(from + i) - top);
            store_doubles(r.gain + first + i, gain);
            continuous = doubles_fma(load_doubles(r.continuous + first + i), gain, continuous);
            fragmented = doubles_fma(load_doubles(r.fragmented + first + i), gain, fragmented);
        }
    }
    masses[0] = sum_of_lanes(continuous);
    masses[1] = sum_of_lanes(fragmented) * r.level;
}

static void depart(const filter_row *row, const double *weights, size_t padded, double *out) {
    filter_row r = *row;
    for (size_t i = 0; i < padded; i += HALF) {
        doubles posterior = load_doubles(r.gain + i) * r.scale * load_doubles(r.continuous + i);
        store_doubles(out + i, posterior * load_doubles(weights + i));
    }
}

/* Eight sums run side by side to hide the latency: those of so many panels, or inputs. */
enum { TOGETHER = 8 / PANEL_VECTORS };

/* For panels that share their weights, which are then loaded once. */
static inline void multiply_alike(const panel *panels, const double *in, double added,
                                  double *out) {
    doubles sums[8] = {0};
    for (size_t i = 0; i < panels->count; i++) {
        const double *weights = panels->weights + i * PANEL_BINS;
        UNROLLED for (size_t v = 0; v < 8; v++) {
            doubles value = all_doubles(in[panels[v / PANEL_VECTORS].inputs[i]]);
            sums[v] = doubles_fma(value, load_doubles(weights + v % PANEL_VECTORS * HALF), sums[v]);
        }
    }
    UNROLLED for (size_t v = 0; v < 8; v++) {
        store_doubles(out + v * HALF, sums[v] + added);
    }
}

static inline void multiply_panel(const panel *p, const double *in, double added, double *out) {
    doubles sums[8] = {0};
    const double *weights = p->weights;
    size_t i = 0;
    for (; i + TOGETHER <= p->count; i += TOGETHER, weights += TOGETHER * PANEL_BINS) {
        UNROLLED for (size_t v = 0; v < 8; v++) {
            doubles value = all_doubles(in[p->inputs[i + v / PANEL_VECTORS]]);
            sums[v] = doubles_fma(value, load_doubles(weights + v * HALF), sums[v]);
        }
    }
    for (; i < p->count; i++, weights += PANEL_BINS) {
        UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) {
            doubles value = all_doubles(in[p->inputs[i]]);
            sums[v] = doubles_fma(value, load_doubles(weights + v * HALF), sums[v]);
        }
    }
    UNROLLED for (size_t v = PANEL_VECTORS; v < 8; v++) {
        sums[v % PANEL_VECTORS] += sums[v];
    }
    UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) {
        store_doubles(out + v * HALF, sums[v] + added);
    }
}

static void multiply_panels(const panel *panels, size_t count, const double *in, double added,
                            double *out) {
    for (size_t i = 0; i < count;) {
        if (TOGETHER > 1 && i + TOGETHER <= count &&
            panels[i + TOGETHER - 1].weights == panels[i].weights && panels[i].count > 0) {
            multiply_alike(&panels[i], in, added, out + i * PANEL_BINS);
            i += TOGETHER;
        } else {
            multiply_panel(&panels[i], in, added, out + i * PANEL_BINS);
            i++;
        }
    }
}

/* GROUP_NODES rows and one register of a product, over a range of its depth. */
ALWAYS_INLINE void multiply_tile(const double *left, size_t depth, const double *right,
                                 size_t columns, const uint32_t range[2], double added,
                                 double *out) {
    doubles sums[GROUP_NODES] = {0};
    for (size_t k = range[0]; k < range[1]; k++) {
        doubles values = load_doubles(right + k * columns);
        UNROLLED for (size_t row = 0; row < GROUP_NODES; row++) {
            sums[row] = doubles_fma(all_doubles(left[row * depth + k]), values, sums[row]);
        }
    }
    UNROLLED for (size_t row = 0; row < GROUP_NODES; row++) {
        store_doubles(out + row * columns, sums[row] + added);
    }
}

static void multiply_axis(const grid_axis *axis, const double *in, double added, double *out) {
    size_t nodes = axis->nodes;
    size_t inner = axis->inner;
    for (size_t line = 0; inner == 1 && line < axis->outer; line += GROUP_NODES) {
        for (size_t node = 0; node < nodes; node += HALF) {
            multiply_tile(in + line * nodes, nodes, axis->kernel + node, nodes,
                          axis->reach[node / GROUP_NODES], added, out + line * nodes + node);
        }
    }
    for (size_t row = 0; inner > 1 && row < axis->outer * nodes; row += GROUP_NODES) {
        size_t node = row % nodes;
        for (size_t column = 0; column < inner; column += HALF) {
            multiply_tile(axis->kernel + node * nodes, nodes, in + (row - node) * inner + column,
                          inner, axis->reach[node / GROUP_NODES], added,
                          out + row * inner + column);
        }
    }
}

static void combine(const filter_row *row, const backward_factors *factors, size_t padded,
                    state_rows *out) {
    filter_row r = *row;
    backward_factors by = *factors;
    state_rows states = *out;
    doubles masses[2] = {0};
    for (size_t i = 0; i < padded; i += HALF) {
        doubles gain = load_doubles(r.gain + i) * r.scale;
        doubles future = doubles_fma(load_doubles(by.spread + i), load_doubles(by.weights + i),
                                     all_doubles(by.continuous));
        doubles continuous = load_doubles(r.continuous + i) * gain * future;
        doubles fragmented = load_doubles(r.fragmented + i) * r.level * gain * by.fragmented;
        store_doubles(states.continuous + i, continuous);
        store_doubles(states.fragmented + i, fragmented);
        masses[0] += continuous;
        masses[1] += fragmented;
    }
    out->masses[0] = sum_of_lanes(masses[0]);
    out->masses[1] = sum_of_lanes(masses[1]);
}

static uint32_t report(const state_rows *rows, double scale, size_t padded, float *out) {
    state_rows states = *rows;
    doubles tops[2] = {0};
    doubles starts[2] = {0}; /* of the run of LANES in which each lane's top was first met */
    for (size_t i = 0; i < padded; i += LANES) {
        doubles continuous[2];
        doubles fragmented[2];
        UNROLLED for (size_t v = 0; v < 2; v++) {
            continuous[v] = load_doubles(states.continuous + i + v * HALF) * scale;
            fragmented[v] = load_doubles(states.fragmented + i + v * HALF) * scale;
            doubles both = continuous[v] + fragmented[v];
            starts[v] = choose((masks)(both > tops[v]), all_doubles((double)i), starts[v]);
            tops[v] = doubles_max(tops[v], both);
        }
        store_floats(out + i, narrow(continuous[0], continuous[1]));
        store_floats(out + padded + i, narrow(fragmented[0], fragmented[1]));
    }
    double values[LANES];
    double bins[LANES];
    memcpy(values, tops, sizeof values);
    double top = highest(values, LANES);
    UNROLLED for (size_t v = 0; v < 2; v++) {
        static const double lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        doubles bin = starts[v] + load_doubles(lanes + v * HALF);
        store_doubles(bins + v * HALF,
                      choose((masks)(tops[v] == all_doubles(top)), -bin, all_doubles(-INFINITY)));
    }
    return (uint32_t)-highest(bins, LANES);
}

static double divide(const double *posterior, const double *prior, double scale, size_t padded,
                     double *out) {
    doubles total = {0};
    for (size_t i = 0; i < padded; i += HALF) {
        doubles divisor = load_doubles(prior + i);
        doubles ratio = choose((masks)(divisor >= all_doubles(DBL_MIN)),
                               load_doubles(posterior + i) * scale / divisor, all_doubles(0));
        store_doubles(out + i, ratio);
        total += ratio;
    }
    return sum_of_lanes(total);
}

#define POSTERIOR_LOOPS                                                                            \
    { highest, weigh, depart, multiply_panels, multiply_axis, combine, report, divide }
