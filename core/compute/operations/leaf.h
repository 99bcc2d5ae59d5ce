/* Counting the trees in which a query and a row share a leaf.
 *
 * Rows are sealed a chunk at a time into planes: bitmaps with a bit for each row. A dictionary
 * gives each leaf of a tree a pattern, which names the planes that its rows are set in. All the
 * patterns of a dictionary have equally many bits, so none contains another, and the rows in a leaf
 * are just the AND of its planes. A query reads two or three bits a cell where 13 or so are stored.
 */
#pragma once

#include "core/compute/block.h"

enum {
    LEAF_CHUNK_ROWS = 2048,
    LEAF_PLANE_WORDS = LEAF_CHUNK_ROWS / 64,
    LEAF_PLANE_BYTES = LEAF_CHUNK_ROWS / 8,
    LEAF_MOST_PLANES = 24,     /* for one tree */
    LEAF_MOST_COUNT_BITS = 24, /* so that a count is exact as a float */
    LEAF_SUM_BITS = 31         /* of a float that is not negative */
};

typedef struct {
    uint64_t words[LEAF_PLANE_WORDS];
} leaf_plane;

/* A chunk begins with one of these for each tree. */
typedef struct {
    uint32_t first_plane; /* from the start of the chunk */
    uint32_t plane_count;
    uint32_t dictionary; /* counts from the chunk's first: see leaf_scan */
} leaf_column;

/* The first `chunk_count` blocks of a call are chunks. The next is the tail: plain rows of uint32_t
 * leaves, fewer than a chunk holds. */
typedef struct {
    size_t trees, chunk_count, tail_rows;
    size_t count_bits; /* enough to hold `trees`; LEAF_SUM_BITS with weights */
    size_t query_count, dictionary_count;
    const uint32_t *leaves;   /* queries x trees */
    const uint32_t *patterns; /* queries x dictionaries; zero for a leaf that is not there */
    /* For each chunk. Each segment has dictionaries of its own, which its chunks share. */
    const uint32_t *first_dictionaries;
    /* Queries x trees, or NULL to count. A shared leaf then adds its weight, times the row's draws
     * if there are any. Every back end adds floats in the order of the trees, and fuses nothing. */
    const float *weights;
    /* From this block, each chunk has trees x LEAF_CHUNK_ROWS bytes: how often each tree drew each
     * row. Zero if every row counts once. */
    size_t first_draws;
    /* NULL, or for each chunk the lists that begin there, if any. They hold the same rows as the
     * chunks, and only the CPU reads them. */
    const struct leaf_lists *const *lists;
    /* With lists and draws: for each chunk where lists begin, the draws of the rows that they list.
     */
    const uint8_t *const *listed_draws;
} leaf_scan;

typedef struct {
    size_t mask_block; /* which of the call's blocks; zero lets every row pass */
    size_t limit;      /* no more than pass */
    size_t first_hit;  /* in the output; each query's hits follow those of the one before */
} leaf_wish;

/* A score is a count, or with weights the bits of a float, which rise as it does. */
typedef struct {
    uint32_t row, score;
} leaf_hit;

/* The output is leaf_hit: each query's best rows, the lower on a tie. They come in any order that
 * keeps equal scores in the order of their rows. */
typedef struct {
    leaf_scan scan;
    const leaf_wish *wishes;
} leaf_top_arguments;

/* The output is queries x row_count floats. Rows count from the call's first block. */
typedef struct {
    leaf_scan scan;
    size_t first_row, row_count;
} leaf_scores_arguments;

/* The output is queries x trees uint64_t: the draws, or else the rows, in the query's leaf. */
typedef struct {
    leaf_scan scan;
    size_t mask_block; /* of the rows that count, as in a wish */
} leaf_sizes_arguments;

/* The tail counts as one. */
static inline size_t leaf_scan_chunks(const leaf_scan *scan) {
    return scan->chunk_count + (scan->tail_rows > 0);
}

static inline size_t leaf_scan_rows(const leaf_scan *scan) {
    return scan->chunk_count * LEAF_CHUNK_ROWS + scan->tail_rows;
}

#define LEAF_OPERATIONS(X)                                                                         \
    X(LEAF_TOP, leaf_top) X(LEAF_SCORES, leaf_scores) X(LEAF_SIZES, leaf_sizes)
