/* The screen: which rows of a tile might beat a query's worst hit so far. */
#pragma once

#include "core/compute/operations/dense_score.h"

enum { TILE_ROWS = 512, TILE_WORDS = TILE_ROWS / 64 };
/* A group's codes stay in the first-level cache. */
enum { GROUP_QUERIES = 64 };

/* Whole panels, one after another in each plane. */
typedef struct {
    const dense_layout *layout;
    const char *planes[DENSE_PLANES];
    size_t panel_count;
} panel_run;

static inline const dense_high_panel *high_panel(const panel_run *run, size_t panel) {
    return (const void *)(run->planes[HIGH_PLANE] + panel * run->layout->panel_bytes[HIGH_PLANE]);
}

static inline const dense_low_panel *low_panel(const panel_run *run, size_t panel) {
    return (const void *)(run->planes[LOW_PLANE] + panel * run->layout->panel_bytes[LOW_PLANE]);
}

/* One query's passage through one tile. */
typedef struct {
    size_t query;
    const int8_t *codes;
    dense_terms terms;
    float floor;
    union { /* a bit for each row that passes; cleared if its ceiling is below the floor */
        uint16_t panels[TILE_ROWS / PANEL_ROWS];
        uint64_t words[TILE_WORDS];
    } survivors;
    float *ceilings; /* out, for each survivor of an int8 screen: room for TILE_ROWS */
} screening;

/* Bytes of scratch for a group: one panel's whole codes. */
static inline size_t dense_screen_room(const dense_layout *layout) {
    return 2 * layout->lines * PANEL_LINE_BYTES;
}

typedef void screen_function(const panel_run *run, screening *queries, size_t count, void *room);
screen_function dense_screen_portable, dense_screen_avx2, dense_screen_avx512, dense_screen_neon;

/* Floats of scratch that dense_screen_blas() needs for up to `queries` at a time. */
size_t dense_screen_blas_room(size_t size, size_t queries);
/* The same from the float32 rows of the panels: slower than int8 SIMD, but far sharper. */
void dense_screen_blas(const dense_top_arguments *top, const panel_run *run, const void *rows,
                       screening *queries, size_t count, float *room);
