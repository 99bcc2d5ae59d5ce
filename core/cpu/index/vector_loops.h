/* The float loops of index_loops.h, written once. The including file defines `vec`, LANES,
 * TILE_ROWS and TILE_PANELS (as many as keep their sums in registers), vec_of, vec_fma, vec_min,
 * vec_max and vec_least. */
#pragma once

#include <math.h>

#include "core/cpu/index/loops.h"

#define UNROLLED _Pragma("GCC unroll 16")

enum { VECS = CENTROID_PANEL / LANES };
typedef int32_t vec_bits __attribute__((vector_size(sizeof(vec))));

ALWAYS_INLINE vec vec_load(const float *values) {
    vec loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

ALWAYS_INLINE void vec_store(float *values, vec stored) {
    memcpy(values, &stored, sizeof stored);
}

ALWAYS_INLINE vec vec_choose(vec_bits where, vec chosen, vec otherwise) {
    return (vec)((where & (vec_bits)chosen) | (~where & (vec_bits)otherwise));
}

/* The counts are constants where this is inlined, so that the costs stay in registers. */
typedef struct {
    size_t first_row, rows, first_panel, panels;
} tile_part;

ALWAYS_INLINE void panel_costs(const centroid_tile *tile, tile_part part,
                               vec costs[][TILE_PANELS * VECS]) {
    size_t panel_floats = (tile->size + 1) * CENTROID_PANEL;
    size_t vecs = part.panels * VECS;
    const float *weights = tile->table + part.first_panel * panel_floats;
    const float *pieces = tile->pieces + part.first_row * tile->stride;
    UNROLLED for (size_t row = 0; row < part.rows; row++) {
        UNROLLED for (size_t v = 0; v < vecs; v++) {
            costs[row][v] = vec_load(weights + v / VECS * panel_floats + v % VECS * LANES);
        }
    }
    _Pragma("GCC unroll 2") for (size_t at = 0; at < tile->size; at++) {
        weights += CENTROID_PANEL;
        UNROLLED for (size_t row = 0; row < part.rows; row++) {
            vec value = vec_of(pieces[row * tile->stride + at]);
            UNROLLED for (size_t v = 0; v < vecs; v++) {
                vec weight = vec_load(weights + v / VECS * panel_floats + v % VECS * LANES);
                costs[row][v] = vec_fma(value, weight, costs[row][v]);
            }
        }
    }
}

/* Each lane's lowest cost so far, and its centroid: as a float, exact below 2^24. */
typedef struct {
    vec cost, label;
} leader;

ALWAYS_INLINE void challenge(const centroid_tile *tile, tile_part part, leader *leaders) {
    static const float places[CENTROID_PANEL] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                 8, 9, 10, 11, 12, 13, 14, 15};
    vec costs[TILE_ROWS][TILE_PANELS * VECS];
    panel_costs(tile, part, costs);
    UNROLLED for (size_t row = 0; row < part.rows; row++) {
        leader best = leaders[part.first_row + row];
        UNROLLED for (size_t v = 0; v < part.panels * VECS; v++) {
            vec label =
                vec_load(places) + (float)(int)(part.first_panel * CENTROID_PANEL + v * LANES);
            /* Labels only rise, so the maximum takes the new one wherever it is not masked out. */
            best.label = vec_max(best.label, (vec)((costs[row][v] < best.cost) & (vec_bits)label));
            best.cost = vec_min(costs[row][v], best.cost);
        }
        leaders[part.first_row + row] = best;
    }
}

ALWAYS_INLINE void challenge_all_rows(const centroid_tile *tile, size_t first_panel, size_t panels,
                                      leader *leaders) {
    size_t row = 0;
    for (; row + TILE_ROWS <= tile->rows; row += TILE_ROWS) {
        challenge(tile, (tile_part){row, TILE_ROWS, first_panel, panels}, leaders);
    }
    for (; row < tile->rows; row++) {
        challenge(tile, (tile_part){row, 1, first_panel, panels}, leaders);
    }
}

static void find_nearest(const centroid_tile *given, uint32_t *labels) {
    const centroid_tile tile = *given;
    leader leaders[CENTROID_TILE_ROWS];
    for (size_t row = 0; row < tile.rows; row++) {
        leaders[row] = (leader){vec_of(INFINITY), vec_of(0)};
    }
    size_t panel = 0;
    for (; panel + TILE_PANELS <= tile.panels; panel += TILE_PANELS) {
        challenge_all_rows(&tile, panel, TILE_PANELS, leaders);
    }
    for (; panel < tile.panels; panel++) {
        challenge_all_rows(&tile, panel, 1, leaders);
    }
    for (size_t row = 0; row < tile.rows; row++) {
        vec_bits beaten = leaders[row].cost > vec_of(vec_least(leaders[row].cost));
        labels[row] = (uint32_t)vec_least(vec_choose(beaten, vec_of(0x1p24F), leaders[row].label));
    }
}

ALWAYS_INLINE void store_costs(const centroid_tile *tile, size_t first, size_t rows, size_t panel,
                               float *out) {
    vec costs[TILE_ROWS][TILE_PANELS * VECS];
    panel_costs(tile, (tile_part){first, rows, panel, 1}, costs);
    UNROLLED for (size_t i = 0; i < rows * VECS; i++) {
        size_t place = ((first + i / VECS) * tile->panels + panel) * CENTROID_PANEL;
        vec_store(out + place + i % VECS * LANES, costs[i / VECS][i % VECS]);
    }
}

static void find_costs(const centroid_tile *given, float *costs) {
    const centroid_tile tile = *given;
    for (size_t panel = 0; panel < tile.panels; panel++) {
        size_t row = 0;
        for (; row + TILE_ROWS <= tile.rows; row += TILE_ROWS) {
            store_costs(&tile, row, TILE_ROWS, panel, costs);
        }
        for (; row < tile.rows; row++) {
            store_costs(&tile, row, 1, panel, costs);
        }
    }
}

static void find_code_costs(const code_shape *given, const float *codebooks, const float *target,
                            float *costs) {
    const code_shape shape = *given;
    size_t entries = (size_t)1 << shape.bits;
    for (size_t part = 0; part < shape.parts; part++) {
        for (size_t first = 0; first < entries; first += CENTROID_PANEL) {
            vec sums[VECS] = {0};
            for (size_t at = part * shape.part_size; at < (part + 1) * shape.part_size; at++) {
                vec value = vec_of(target[at]);
                UNROLLED for (size_t v = 0; v < VECS; v++) {
                    vec word = vec_load(codebooks + at * entries + first + v * LANES);
                    sums[v] = shape.by_product ? vec_fma(-value, word, sums[v])
                                               : vec_fma(value - word, value - word, sums[v]);
                }
            }
            UNROLLED for (size_t v = 0; v < VECS; v++) {
                vec_store(costs + part * entries + first + v * LANES, sums[v]);
            }
        }
    }
}

static byte_table_scale round_costs(size_t parts, float *restrict costs, uint8_t *restrict table) {
    float total = 0;
    vec widest = vec_of(0x1p-100F);
    for (float *part = costs; part < costs + parts * CENTROID_PANEL; part += CENTROID_PANEL) {
        vec lowest = vec_load(part);
        UNROLLED for (size_t v = 1; v < VECS; v++) {
            lowest = vec_min(lowest, vec_load(part + v * LANES));
        }
        float least = vec_least(lowest);
        total += least;
        UNROLLED for (size_t v = 0; v < VECS; v++) {
            vec above = vec_load(part + v * LANES) - least;
            widest = vec_max(widest, above);
            vec_store(part + v * LANES, above);
        }
    }
    /* All the parts together must fit 16 bits. */
    float step = -vec_least(-widest) / (float)min_size(127, UINT16_MAX / parts);
    float units = 1 / step;
    for (size_t i = 0; i < parts * CENTROID_PANEL; i++) {
        table[i] = (uint8_t)(int32_t)(costs[i] * units + 0.5F);
    }
    return (byte_table_scale){total, step};
}
