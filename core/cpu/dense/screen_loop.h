/* The int8 screen, written once for every instruction set. A lone query waits on memory, so it
 * reads the high plane, and the low one only for the panels in which a row survives that. A batch
 * waits on arithmetic, so it joins a panel's halves once for all of its queries.
 *
 * The including file defines
 *   WIDTH            rows in a vector, and the vector types `ints`, `words` and `floats`
 *   KEEPS_OFFSET     whether multiply_add() takes row codes as unsigned bytes, offset and all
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
    STRIP_LINES = STRIP / OCTET,
    /* Sums of half bytes last for so many. */
    NARROW_LINES = HALF_BYTE_VALUES * STRIP_LINES,
    TILE_PANELS = TILE_ROWS / PANEL_ROWS,
    PREFETCH_BYTES = 512,
    BATCH_PREFETCH_BYTES = 2048
};

ALWAYS_INLINE words load_words(const void *lines, size_t line, size_t vector) {
    words loaded;
    memcpy(&loaded, (const char *)lines + line * PANEL_LINE_BYTES + vector * sizeof loaded,
           sizeof loaded);
    return loaded;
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

ALWAYS_INLINE void add_widened(ints partial[][VECTORS], size_t count, ints sums[][VECTORS]) {
    UNROLLED for (size_t i = 0; i < count; i++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            sums[i][v] += widen(partial[i][v]);
        }
    }
}

/* `sums` are the products with codes that are too high by `excess`, and miss by `residuals`. */
typedef struct {
    const ints *sums;
    int32_t excess;
    const float *residuals;
} panel_products;

/* Whether any row of the panel is left. */
ALWAYS_INLINE bool sift_panel(const panel_run *run, size_t panel, panel_products found,
                              screening *query) {
    const dense_high_panel *rows = high_panel(run, panel);
    unsigned bits = 0;
    floats ceiling[VECTORS];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        ints product = found.sums[v] - found.excess * query->terms.code_sum;
        ceiling[v] = DENSE_CEILING(query->terms, __builtin_convertvector(product, floats),
                                   load_floats(rows->scale, v), load_floats(found.residuals, v),
                                   load_floats(rows->length, v), load_floats(rows->bias, v));
        bits |= reaching(ceiling[v], query->floor) << (v * WIDTH);
    }
    query->survivors.panels[panel] &= (uint16_t)bits;
    if (query->survivors.panels[panel] == 0) {
        return false;
    }
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        memcpy(query->ceilings + panel * PANEL_ROWS + v * WIDTH, &ceiling[v], sizeof ceiling[v]);
    }
    return true;
}

/* ---- One query ---- */

/* Adds the query's products with the half bytes of `count` panels of one plane. */
ALWAYS_INLINE void add_halves(const void *const *panels, size_t count, size_t lines,
                              const screening *query, ints sums[][VECTORS]) {
    for (size_t line = 0; line < lines;) {
        ints partial[TOGETHER][VECTORS] = {0};
        for (size_t end = NARROW ? min_size(line + NARROW_LINES, lines) : lines; line < end;
             line++) {
            ints first = spread_quad(query, 2 * line);
            ints second = spread_quad(query, 2 * line + 1);
            UNROLLED for (size_t i = 0; i < count; i++) {
                __builtin_prefetch((const char *)panels[i] + line * PANEL_LINE_BYTES +
                                   PREFETCH_BYTES);
                UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                    words halves = load_words(panels[i], line, v);
                    ints sum = multiply_add(partial[i][v], (ints)(halves & 0x0f0f0f0fU), first);
                    partial[i][v] = multiply_add(sum, (ints)(halves >> 4 & 0x0f0f0f0fU), second);
                }
            }
        }
        add_widened(partial, count, sums);
    }
}

/* The panels that the high plane has not ruled out, with its share of their products. */
typedef struct {
    ints sums[TILE_PANELS][VECTORS];
    size_t panels[TILE_PANELS];
    size_t count;
} open_panels;

ALWAYS_INLINE void screen_high(const panel_run *run, size_t first, size_t apart, size_t count,
                               screening *query, open_panels *open) {
    const void *lines[TOGETHER];
    UNROLLED for (size_t i = 0; i < count; i++) {
        const dense_high_panel *header = high_panel(run, first + i * apart);
        lines[i] = header + 1;
        UNROLLED for (size_t at = 0; at < sizeof *header; at += PANEL_LINE_BYTES) {
            __builtin_prefetch((const char *)header + at + PREFETCH_BYTES);
        }
    }
    ints sums[TOGETHER][VECTORS] = {0};
    add_halves(lines, count, run->layout->lines, query, sums);
    UNROLLED for (size_t i = 0; i < count; i++) {
        size_t panel = first + i * apart;
        ints *kept = open->sums[open->count];
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            kept[v] = sums[i][v] * HALF_BYTE_VALUES;
        }
        panel_products coarse = {kept, CODE_OFFSET - COARSE_MIDDLE,
                                 high_panel(run, panel)->residual};
        if (sift_panel(run, panel, coarse, query)) {
            open->panels[open->count++] = panel;
            UNROLLED for (size_t at = 0; at < PREFETCH_BYTES; at += PANEL_LINE_BYTES) {
                __builtin_prefetch((const char *)low_panel(run, panel) + at);
            }
        }
    }
}

ALWAYS_INLINE void screen_low(const panel_run *run, open_panels *open, size_t first, size_t count,
                              screening *query) {
    const void *lines[TOGETHER];
    UNROLLED for (size_t i = 0; i < count; i++) {
        lines[i] = low_panel(run, open->panels[first + i]) + 1;
    }
    add_halves(lines, count, run->layout->lines, query, open->sums + first);
    for (size_t i = first; i < first + count; i++) {
        size_t panel = open->panels[i];
        sift_panel(run, panel,
                   (panel_products){open->sums[i], CODE_OFFSET, low_panel(run, panel)->residual},
                   query);
    }
}

/* Distant panels make separate streams, which memory serves faster than one. */
ALWAYS_INLINE void screen_one_query(const panel_run *run, screening *query) {
    open_panels open;
    open.count = 0;
    size_t apart = run->panel_count / TOGETHER;
    for (size_t panel = 0; panel < apart; panel++) {
        screen_high(run, panel, apart, TOGETHER, query, &open);
    }
    for (size_t panel = apart * TOGETHER; panel < run->panel_count; panel++) {
        screen_high(run, panel, 0, 1, query, &open);
    }
    size_t done = 0;
    for (; done + TOGETHER <= open.count; done += TOGETHER) {
        screen_low(run, &open, done, TOGETHER, query);
    }
    for (; done < open.count; done++) {
        screen_low(run, &open, done, 1, query);
    }
}

/* ---- A batch ---- */

/* TOGETHER queries against a panel's whole codes, which have a line for each quad. The first group
 * joins them on its way. */
typedef struct {
    char *codes;
    screening *queries;
    bool joins;
    const char *lines[DENSE_PLANES];
} pairing;

ALWAYS_INLINE void load_line(pairing p, size_t line, size_t vector, words quads[2]) {
    if (!p.joins) {
        quads[0] = load_words(p.codes, 2 * line, vector);
        quads[1] = load_words(p.codes, 2 * line + 1, vector);
        return;
    }
    words high = load_words(p.lines[HIGH_PLANE], line, vector) ^ (KEEPS_OFFSET ? 0 : 0x88888888U);
    words low = load_words(p.lines[LOW_PLANE], line, vector);
    quads[0] = DENSE_FIRST_QUAD(high, low);
    quads[1] = DENSE_SECOND_QUAD(high, low);
    char *place = p.codes + 2 * line * PANEL_LINE_BYTES + vector * sizeof *quads;
    memcpy(place, &quads[0], sizeof *quads);
    memcpy(place + PANEL_LINE_BYTES, &quads[1], sizeof *quads);
}

ALWAYS_INLINE void add_lines(pairing p, size_t first, size_t count, ints sums[][VECTORS]) {
    ints partial[TOGETHER][VECTORS] = {0};
    _Pragma("GCC unroll 2") for (size_t step = 0; step < count; step++) {
        size_t line = first + step;
        if (p.joins) {
            size_t ahead = line * PANEL_LINE_BYTES + BATCH_PREFETCH_BYTES;
            __builtin_prefetch(p.lines[HIGH_PLANE] + ahead);
            __builtin_prefetch(p.lines[LOW_PLANE] + ahead);
        }
        words quads[VECTORS][2];
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            load_line(p, line, v, quads[v]);
        }
        UNROLLED for (size_t half = 0; half < 2; half++) {
            UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
                ints query = spread_quad(&p.queries[i], 2 * line + half);
                UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                    partial[i][v] = multiply_add(partial[i][v], (ints)quads[v][half], query);
                }
            }
        }
    }
    add_widened(partial, TOGETHER, sums);
}

ALWAYS_INLINE void screen_group(const panel_run *run, size_t panel, pairing p) {
    ints sums[TOGETHER][VECTORS] = {0};
    size_t lines = run->layout->lines;
    size_t line = 0;
    for (; NARROW && line + STRIP_LINES <= lines; line += STRIP_LINES) {
        add_lines(p, line, STRIP_LINES, sums);
    }
    if (line < lines) {
        add_lines(p, line, NARROW ? 1 : lines, sums);
    }
    const float *residuals = low_panel(run, panel)->residual;
    UNROLLED for (size_t i = 0; i < TOGETHER; i++) {
        sift_panel(run, panel, (panel_products){sums[i], KEEPS_OFFSET * CODE_OFFSET, residuals},
                   &p.queries[i]);
    }
}

/* Queries that make no whole group go one by one. */
ALWAYS_INLINE void screen(const panel_run *run, screening *queries, size_t count, void *room) {
    for (; count % TOGETHER != 0; count--) {
        screen_one_query(run, &queries[count - 1]);
    }
    for (size_t panel = 0; count > 0 && panel < run->panel_count; panel++) {
        const void *high = high_panel(run, panel) + 1;
        const void *low = low_panel(run, panel) + 1;
        screen_group(run, panel, (pairing){room, queries, true, {high, low}});
        for (size_t i = TOGETHER; i < count; i += TOGETHER) {
            screen_group(run, panel, (pairing){room, .queries = queries + i});
        }
    }
}
