/* The int8 screen, written once for every instruction set. The including file defines
 *   WIDTH            rows in a vector, and the vector types `ints` and `floats`
 *   KEEPS_OFFSET     whether multiply_add() takes row codes as stored, offset and all
 *   multiply_add()   adds, in each 32-bit lane, the four products of row and query codes
 *   NARROW           whether it keeps them as two 16-bit sums, which last for a strip
 *   widen()          joins those two
 *   reaching()       a bit for each lane that is at least the floor */
#pragma once

#include "core/cpu/dense/screen.h"

#define UNROLLED _Pragma("GCC unroll 8")

enum {
    VECTORS = PANEL_ROWS / WIDTH,
    /* Queries against one panel, or panels against one query: enough sums to hide latency. */
    TOGETHER = 8 / VECTORS,
    STRIP_QUADS = STRIP / QUAD,
    PREFETCH_BYTES = 1024
};

ALWAYS_INLINE ints load_codes(const char *panel, size_t quad, size_t vector) {
    ints codes;
    memcpy(&codes, panel + sizeof(dense_panel) + quad * PANEL_QUAD_BYTES + vector * sizeof codes,
           sizeof codes);
    return codes;
}

ALWAYS_INLINE floats load_floats(const float *values, size_t vector) {
    floats loaded;
    memcpy(&loaded, values + vector * WIDTH, sizeof loaded);
    return loaded;
}

ALWAYS_INLINE ints spread_quad(const screening *query, size_t quad) {
    int32_t codes = 0;
    memcpy(&codes, query->codes + quad * QUAD, sizeof codes);
    return (ints){0} + codes;
}

ALWAYS_INLINE uint16_t survivors_of(const char *bytes, const screening *query, const ints *sums,
                                    float *ceilings) {
    const dense_panel *panel = (const dense_panel *)bytes;
    unsigned bits = 0;
    floats ceiling[VECTORS];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        ints product = sums[v] - KEEPS_OFFSET * CODE_OFFSET * query->terms.code_sum;
        ceiling[v] = DENSE_CEILING(query->terms, __builtin_convertvector(product, floats),
                                   load_floats(panel->scale, v), load_floats(panel->residual, v),
                                   load_floats(panel->length, v), load_floats(panel->bias, v));
        bits |= reaching(ceiling[v], query->floor) << (v * WIDTH);
    }
    if (bits != 0) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            memcpy(ceilings + v * WIDTH, &ceiling[v], sizeof ceiling[v]);
        }
    }
    return (uint16_t)bits;
}

/* `width` queries against `height` panels that are `stride` bytes apart. One of the two is 1. */
typedef struct {
    const char *panels;
    size_t stride, ahead;
    const screening *queries;
    size_t width, height;
} pairing;

ALWAYS_INLINE void add_quad(pairing p, size_t quad, ints partial[TOGETHER][VECTORS]) {
    UNROLLED for (size_t i = 0; i < p.width * p.height; i++) {
        const char *panel = p.panels + i / p.width * p.stride;
        if (i % p.width == 0) {
            __builtin_prefetch(panel + quad * PANEL_QUAD_BYTES + p.ahead);
        }
        ints query = spread_quad(&p.queries[i % p.width], quad);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            partial[i][v] = multiply_add(partial[i][v], load_codes(panel, quad, v), query);
        }
    }
}

ALWAYS_INLINE void add_quads(pairing p, size_t first, size_t count, ints sums[TOGETHER][VECTORS]) {
    ints partial[TOGETHER][VECTORS] = {0};
    _Pragma("GCC unroll 4") for (size_t quad = 0; quad < count; quad++) {
        add_quad(p, first + quad, partial);
    }
    UNROLLED for (size_t i = 0; i < p.width * p.height; i++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            sums[i][v] += widen(partial[i][v]);
        }
    }
}

ALWAYS_INLINE void screen_block(const panel_run *run, size_t first, size_t apart,
                                screening *queries, size_t width, size_t height) {
    const char *panels = run->panels + first * run->panel_bytes;
    size_t stride = apart * run->panel_bytes;
    pairing pairs = {panels,  stride, width > 1 ? run->panel_bytes : PREFETCH_BYTES,
                     queries, width,  height};
    ints sums[TOGETHER][VECTORS] = {0};
    size_t quad = 0;
    for (; NARROW && quad + STRIP_QUADS <= run->quads; quad += STRIP_QUADS) {
        add_quads(pairs, quad, STRIP_QUADS, sums);
    }
    if (quad < run->quads) {
        add_quads(pairs, quad, NARROW ? run->quads % STRIP_QUADS : run->quads, sums);
    }
    UNROLLED for (size_t i = 0; i < width * height; i++) {
        screening *query = &queries[i % width];
        size_t panel = first + i / width * apart;
        query->survivors.panels[panel] = survivors_of(panels + i / width * stride, query, sums[i],
                                                      query->ceilings + panel * PANEL_ROWS);
    }
}

/* Distant panels make separate streams, which memory serves faster than one. */
ALWAYS_INLINE void screen_one_query(const panel_run *run, screening *query) {
    size_t apart = run->panel_count / TOGETHER;
    for (size_t panel = 0; panel < apart; panel++) {
        screen_block(run, panel, apart, query, 1, TOGETHER);
    }
    for (size_t panel = apart * TOGETHER; panel < run->panel_count; panel++) {
        screen_block(run, panel, 0, query, 1, 1);
    }
}

ALWAYS_INLINE void screen(const panel_run *run, screening *queries, size_t count) {
    size_t grouped = count - count % TOGETHER;
    for (size_t i = grouped; i < count; i++) {
        screen_one_query(run, &queries[i]);
    }
    for (size_t panel = 0; grouped > 0 && panel < run->panel_count; panel++) {
        for (size_t i = 0; i < grouped; i += TOGETHER) {
            screen_block(run, panel, 0, &queries[i], TOGETHER, 1);
        }
    }
}
