/* Exact search over dense rows. docs/search.md explains the screen and proves its bound. */
#pragma once

#include "core/compute/block.h"
#include "core/compute/operations/datatype.h"

#define DENSE_OPERATIONS(X) X(DENSE_TOP, dense_top) X(DENSE_SCORES, dense_scores)

/* The arithmetic of a score: see dense_score.h. All but the product are distances. The screen has
 * no bound for Manhattan, whose tables have no coded rows. */
typedef enum { DENSE_PRODUCT, DENSE_EUCLID, DENSE_MANHATTAN } dense_formula;

enum { PANEL_ROWS = 16, QUAD = 4, OCTET = 2 * QUAD, PANEL_LINE_BYTES = PANEL_ROWS * QUAD };

/* Row codes lie within 127, and are stored with CODE_OFFSET added, since x86 multiplies unsigned
 * bytes by signed ones. Query codes are bounded by the strip of 16 dimensions: among the first
 * halves of its quads, and again among the second halves, the positive codes add up to at most 128
 * and so do the negative. A strip's products can then be summed in 16 bits. */
enum { CODE_OFFSET = 128, STRIP = 16 };

/* The int8 copy of the rows, less the table's centre, is cut into panels of 16 rows. The high half
 * of each byte lies in one plane and the low half in another, so that a search can read the first
 * alone. It then has coarse codes, in which COARSE_MIDDLE stands for the low half.
 *
 * In either plane a panel is a header and then a line for each 8 dimensions. A line has 4 bytes for
 * each row, so that a SIMD lane or a thread keeps to one row and nothing is summed across lanes.
 * The low bits of those bytes are the first 4 dimensions, and the high bits the other 4. */
typedef enum { HIGH_PLANE, LOW_PLANE, DENSE_PLANES } dense_plane;
enum { HALF_BYTE_VALUES = 16, COARSE_MIDDLE = 8 };

typedef struct {
    float scale[PANEL_ROWS];    /* what a code of 1 stands for */
    float residual[PANEL_ROWS]; /* at least the length of what the coarse codes miss */
    float length[PANEL_ROWS];   /* at least the row's length, coded or not */
    float bias[PANEL_ROWS];     /* the part of the score that centring moved out of the product */
} dense_high_panel;

typedef struct {
    float residual[PANEL_ROWS]; /* the same for the whole codes */
} dense_low_panel;

/* The whole codes of a line's first and second 4 dimensions, from unsigned 32-bit words of the two
 * planes, or vectors of those. */
#define DENSE_FIRST_QUAD(high, low) (((high) << 4 & 0xf0f0f0f0U) | ((low)&0x0f0f0f0fU))
#define DENSE_SECOND_QUAD(high, low) (((high)&0xf0f0f0f0U) | ((low) >> 4 & 0x0f0f0f0fU))

/* Chunk i holds the rows from i << chunk_shift. Its cells are block i, and in a call that screens
 * its panels of plane p are block (1 + p) * chunk_count + i. */
enum { DENSE_BLOCKS_A_CHUNK = 1 + DENSE_PLANES };

typedef struct {
    dense_formula formula;
    size_t size, rows;
    size_t coded_rows; /* whole panels; later rows have no copy */
    size_t lines, panel_bytes[DENSE_PLANES];
    size_t chunk_shift, chunk_count;
    enum datatype datatype;
} dense_layout;

/* Of the panels that hold so many rows. */
static inline size_t dense_plane_bytes(const dense_layout *layout, dense_plane plane, size_t rows) {
    return divide_up(rows, PANEL_ROWS) * layout->panel_bytes[plane];
}

/* A query's side of the bound, as a panel is the rows' side. */
typedef struct {
    double offset; /* the part of the score that is the same for every row */
    float scale, residual, length;
    float weight;   /* of a row's bias */
    float rounding; /* the part of `residual` that is not due to the codes */
    int32_t code_sum;
} dense_terms;

#define DENSE_NO_MASK SIZE_MAX

typedef struct {
    size_t limit;      /* from 1 to the number of rows that pass */
    size_t first_key;  /* the sum of the limits before it */
    size_t mask_block; /* among the call's blocks, or DENSE_NO_MASK */
    dense_terms terms;
} dense_query;

/* Told, from any thread, of the bytes of a chunk that a kernel is about to read. */
typedef struct dense_verifier {
    void (*verify)(struct dense_verifier *self, size_t chunk, const void *bytes, size_t size);
} dense_verifier;

/* Finds each query's `limit` lowest keys (see dense_score.h), in any order. Without coded rows,
 * the terms, `centre`, `centred` and `codes` are unset. */
typedef struct {
    dense_layout layout;
    const float *centre;
    size_t query_count;
    const dense_query *queries;
    const float *cells, *centred; /* queries x size */
    const int8_t *codes;          /* queries x code_stride, padded with zeros */
    size_t code_stride;           /* whole strips */
    uint64_t *keys;
    dense_verifier *verifier; /* only on the CPU; NULL if all of the blocks are verified */
} dense_top_arguments;

typedef struct {
    dense_layout layout;
    size_t query_count;
    const float *cells; /* queries x size */
    size_t first_row, row_count;
    float *scores; /* queries x row_count */
} dense_scores_arguments;
