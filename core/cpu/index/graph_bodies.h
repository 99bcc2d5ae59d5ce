/* The loops of graph_loops.h, written once. The including file defines LANES (4 or 8), `vec` and
 * `ints` of that many, and:
 *
 *     widen(cells)                        LANES int8 values as floats
 *     product, next_key                   as in the table
 *     sum_signs(signs, table, bytes, upcoming, sums)
 *                                         each slot's sum of table entries, while it fetches as
 *                                         many bytes from `upcoming` */
#pragma once

#include <math.h>

#include "core/cpu/index/graph_loops.h"

#define UNROLLED _Pragma("GCC unroll 16")

typedef uint8_t entries __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(LANES * sizeof(int16_t))));

ALWAYS_INLINE vec load(const float *values) {
    vec loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

ALWAYS_INLINE void store(float *values, vec stored) {
    memcpy(values, &stored, sizeof stored);
}

ALWAYS_INLINE vec magnitude(vec values) {
    return (vec)((ints)values & INT32_MAX);
}

ALWAYS_INLINE vec larger(vec a, vec b) {
    ints first = a > b;
    return (vec)((first & (ints)a) | (~first & (ints)b));
}

/* For magnitudes below 2^22. */
ALWAYS_INLINE ints rounded(vec values) {
    return (ints)(values + 0x1.8p23F) - 0x4b400000;
}

ALWAYS_INLINE float total(vec values) {
    float sum = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        sum += values[lane];
    }
    return sum;
}

ALWAYS_INLINE float largest(vec values) {
    float most = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        most = values[lane] > most ? values[lane] : most;
    }
    return most;
}

ALWAYS_INLINE void butterflies(float *low, float *high, size_t count, float scale) {
    for (size_t at = 0; at < count; at += LANES) {
        vec a = load(low + at);
        vec b = load(high + at);
        store(low + at, (a + b) * scale);
        store(high + at, (a - b) * scale);
    }
}

/* The first three stages of a Hadamard transform, which pair values less than 8 apart. */
ALWAYS_INLINE void transform_eight(float *values) {
    UNROLLED for (int first = 0; first < 8; first += LANES) {
        vec v = load(values + first);
        UNROLLED for (int apart = 1; apart < LANES; apart *= 2) {
            vec partners = v;
            vec signs = v;
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                partners[lane] = v[lane ^ apart];
                signs[lane] = lane & apart ? -1 : 1;
            }
            v = v * signs + partners;
        }
        store(values + first, v);
    }
    if (LANES == 4) {
        butterflies(values, values + 4, 4, 1);
    }
}

static void hadamard(float *values, size_t count) {
    for (size_t at = 0; at < count; at += 8) {
        transform_eight(values + at);
    }
    for (size_t apart = 8; apart < count / 2; apart *= 2) {
        for (size_t at = 0; at < count; at += 2 * apart) {
            butterflies(values + at, values + at + apart, apart, 1);
        }
    }
    butterflies(values, values + count / 2, count / 2, 1 / sqrtf((float)count));
}

/* A transform takes a power of two, so it alternates between the ends, and the halves are mixed. */
static void rotate(const float *signs, size_t size, float *values) {
    size_t count = (size_t)1 << (63 - __builtin_clzll(size));
    for (size_t round = 0; round < 3; round++) {
        for (size_t at = 0; at < size; at += LANES) {
            store(values + at, load(values + at) * load(signs + round * size + at));
        }
        hadamard(values + round % 2 * (size - count), count);
        if (count < size) {
            butterflies(values, values + size / 2, size / 2, (float)M_SQRT1_2);
        }
    }
}

/* An entry adds the values whose bits are set, and what makes the lowest entry zero. */
ALWAYS_INLINE ints fill_tables(const ints values[4], uint8_t *table) {
    static const entries bits = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ints lift = {0};
    UNROLLED for (int j = 0; j < 4; j++) {
        lift -= values[j] & (values[j] < 0);
    }
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        entries sums = (entries){0} + (uint8_t)lift[lane];
        UNROLLED for (int j = 0; j < 4; j++) {
            sums += (entries)((bits & (uint8_t)(1 << j)) != 0) & (uint8_t)values[j][lane];
        }
        memcpy(table + lane * sizeof sums, &sums, sizeof sums);
    }
    return lift;
}

static void prepare(const float *values, graph_query *query) {
    size_t quads = query->size / 4;
    vec widest_quad = {0};
    vec widest = {0};
    vec squares = {0};
    for (size_t at = 0; at < quads; at += LANES) {
        vec width = {0};
        UNROLLED for (size_t j = 0; j < 4; j++) {
            vec value = magnitude(load(values + j * quads + at));
            width += value;
            widest = larger(widest, value);
            squares += value * value;
        }
        widest_quad = larger(widest_quad, width);
    }
    /* Two entries add within a byte, and all within 16 bits. Rounding may add 2 to each. */
    float most_entry = (float)(min_size(127, UINT16_MAX / quads) - 2);
    float most_cell = (float)min_size(INT16_MAX, INT32_MAX / 128 / query->size);
    float step = fmaxf(largest(widest_quad), 1e-20F) / most_entry;
    query->scale = fmaxf(largest(widest), 1e-20F) / most_cell;
    query->square = total(squares);
    float per_step = 1 / step;
    float per_scale = 1 / query->scale;
    ints offsets = {0};
    for (size_t at = 0; at < quads; at += LANES) {
        ints steps[4];
        UNROLLED for (size_t j = 0; j < 4; j++) {
            vec value = load(values + j * quads + at);
            shorts cells = __builtin_convertvector(rounded(value * per_scale), shorts);
            memcpy(query->cells + j * quads + at, &cells, sizeof cells);
            steps[j] = rounded(value * per_step);
            offsets += steps[j];
        }
        offsets += 2 * fill_tables(steps, query->table + at * sizeof(entries));
    }
    query->step = 2 * step;
    query->least = -step * total(__builtin_convertvector(offsets, vec));
}

/* Slots 0 to 7 take the even bytes and 8 to 15 the odd, as sum_signs() parts them. */
static void encode(graph_node *node, size_t slot, const graph_node *neighbor, size_t size) {
    size_t quads = size / 4;
    vec products = {0};
    vec squares = {0};
    for (size_t at = 0; at < size; at += LANES) {
        vec own = widen(node->cells + at);
        products += own * widen(neighbor->cells + at);
        squares += own * own;
    }
    float square = fmaxf(total(squares), 1);
    float share = total(products) / square;
    uint8_t *signs = (uint8_t *)node->cells + size + slot % 8 * 2 + slot / 8;
    vec lengths = {0};
    products = squares = lengths;
    for (size_t at = 0; at < quads; at += LANES) {
        int shift = at < quads / 2 ? 0 : 4;
        ints bits = {0};
        UNROLLED for (size_t j = 0; j < 4; j++) {
            vec own = widen(node->cells + j * quads + at);
            vec rest = widen(neighbor->cells + j * quads + at) - share * own;
            bits |= ((ints)rest >= 0) & 1 << (j + shift);
            lengths += magnitude(rest);
            squares += rest * rest;
            products += (vec)((ints)own ^ ((ints)rest & INT32_MIN));
        }
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            uint8_t *pair = signs + (at - (shift ? quads / 2 : 0) + lane) * sizeof(entries);
            *pair = (uint8_t)((*pair & 0xf0 >> shift) | bits[lane]);
        }
    }
    float across = total(squares) / fmaxf(total(lengths), 1e-6F);
    node->across[slot] = across * neighbor->scale;
    node->along[slot] = (share - across * total(products) / square) * neighbor->scale / node->scale;
    node->biases[slot] = neighbor->bias;
}

static float visit(const graph_query *query, const graph_node *node, const graph_node *upcoming,
                   uint32_t keys[GRAPH_DEGREE]) {
    size_t size = query->size;
    for (size_t at = 0; at < sizeof *node + size; at += GRAPH_LINE) {
        __builtin_prefetch((const char *)upcoming + at);
    }
    float own = (float)product(query->cells, node->cells, size) * (query->scale * node->scale);
    ints sums[GRAPH_DEGREE / LANES];
    sum_signs((const uint8_t *)node->cells + size, query->table, size * GRAPH_DEGREE / 8,
              (const char *)upcoming->cells + size, sums);
    UNROLLED for (int first = 0; first < GRAPH_DEGREE; first += LANES) {
        vec signs = __builtin_convertvector(sums[first / LANES], vec) * query->step + query->least;
        ints bits = (ints)(load(node->biases + first) - load(node->along + first) * own -
                           load(node->across + first) * signs);
        ints slots = {0};
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            slots[lane] = first + lane;
        }
        ints key = ((bits ^ (bits >> 31 | INT32_MIN)) & ~GRAPH_SLOT_MASK) | slots;
        memcpy(keys + first, &key, sizeof key);
    }
    return own;
}

#define GRAPH_LOOPS                                                                                \
    { rotate, prepare, encode, product, visit, next_key }
