/* Bit-sliced leaf counts on the device: plane b of a chunk has bit b of each row's count. A warp
 * spans a plane, a word to a thread. With weights, the bits of a float stand in for the count. */
#pragma once

#include "gpu/blocks.cuh"

static_assert(LEAF_PLANE_WORDS == WARP, "a thread holds one word of a plane");

/* The queries that share one reading of a chunk. */
constexpr unsigned LEAF_BLOCK_QUERIES = 64;

/* A tile of a call's queries. Every pointer is on the device. */
struct leaf_tile {
    const void *const *blocks;
    uint32_t *leaves, *patterns, *first_dictionaries;
    /* For their masks, or null. Where no row passes, counts may be left undefined. */
    leaf_wish *wishes;
    size_t mask_block;  /* without wishes */
    float *weights;     /* null for plain counts */
    leaf_plane *counts; /* queries x chunks x stride */
    size_t first_draws, trees, dictionary_count, rows;
    unsigned sealed_chunks, chunks; /* the second includes the tail */
    unsigned bits, stride;
    unsigned queries, most_queries;
    size_t scratch_kept; /* each tile's uploads start here */
};

__device__ inline leaf_plane *counts_of(const leaf_tile &tile, unsigned query, unsigned chunk) {
    return tile.counts + ((size_t)query * tile.chunks + chunk) * tile.stride;
}

__device__ inline const uint32_t *patterns_of(const leaf_tile &tile, unsigned query,
                                              unsigned chunk) {
    return tile.patterns + query * tile.dictionary_count + tile.first_dictionaries[chunk];
}

/* One word of a plane of the rows that exist and that the query's mask lets pass. */
__device__ inline uint64_t passing_rows(const leaf_tile &tile, unsigned query, unsigned chunk,
                                        unsigned word) {
    size_t first_row = size_t{chunk} * LEAF_CHUNK_ROWS + word * 64;
    if (first_row >= tile.rows) {
        return 0;
    }
    uint64_t rows = tile.rows - first_row < 64 ? ~(UINT64_MAX << tile.rows % 64) : UINT64_MAX;
    size_t mask = tile.wishes ? tile.wishes[query].mask_block : tile.mask_block;
    return mask ? rows & static_cast<const uint64_t *>(tile.blocks[mask])[first_row / 64] : rows;
}

/* Where the rows of one chunk that share a query's leaf in one tree are found. */
struct leaf_match {
    const void *cells; /* the tree's first plane, or its cell in the tail's first row */
    uint32_t wanted;   /* a pattern, or in the tail a leaf */
};

__device__ inline leaf_match match_of(const leaf_tile &tile, unsigned query, unsigned chunk,
                                      size_t tree) {
    const void *data = tile.blocks[chunk];
    if (chunk == tile.sealed_chunks) {
        return {static_cast<const uint32_t *>(data) + tree, tile.leaves[query * tile.trees + tree]};
    }
    leaf_column column = static_cast<const leaf_column *>(data)[tree];
    uint32_t pattern = patterns_of(tile, query, chunk)[column.dictionary];
    return {static_cast<const leaf_plane *>(data) + column.first_plane,
            pattern >> column.plane_count == 0 ? pattern : 0};
}

/* Those rows, as one Word of a plane. */
template <typename Word>
__device__ inline Word matching_rows(const leaf_tile &tile, unsigned chunk, leaf_match match,
                                     unsigned word) {
    constexpr unsigned BITS = 8 * sizeof(Word);
    Word rows = 0;
    if (chunk == tile.sealed_chunks) {
        const uint32_t *cells = static_cast<const uint32_t *>(match.cells);
        for (unsigned i = 0; i < BITS && word * BITS + i < tile.rows % LEAF_CHUNK_ROWS; i++) {
            rows |= Word{__ldg(cells + (word * BITS + i) * tile.trees) == match.wanted} << i;
        }
        return rows;
    }
    rows = match.wanted ? ~rows : rows;
    const Word *words = static_cast<const Word *>(match.cells) + word;
    for (uint32_t rest = match.wanted; rest != 0; rest &= rest - 1) {
        rows &= __ldg(words + (__ffs(rest) - 1) * (LEAF_CHUNK_ROWS / BITS));
    }
    return rows;
}

__device__ inline const uint8_t *draws_of(const leaf_tile &tile, unsigned chunk, size_t tree) {
    return static_cast<const uint8_t *>(tile.blocks[tile.first_draws + chunk]) +
           tree * LEAF_CHUNK_ROWS;
}

__device__ inline uint32_t count_at(const leaf_plane *counts, unsigned bits, unsigned row) {
    uint32_t count = 0;
    for (unsigned bit = 0; bit < bits; bit++) {
        count |= (uint32_t)((counts[bit].words[row / 64] >> (row % 64)) & 1) << bit;
    }
    return count;
}

/* Takes scratch for as many queries as leave `bytes_a_query` more for each. Each chunk's counts are
 * followed by `spare_planes` for the caller. */
status leaf_tile_prepare(task *t, const kernel_call *call, const leaf_scan *scan,
                         unsigned spare_planes, size_t bytes_a_query, leaf_tile *out);
/* Moves on to the tile that begins at query `first`. `wishes` are the call's, or null. */
status leaf_tile_upload(task *t, const kernel_call *call, const leaf_scan *scan,
                        const leaf_wish *wishes, size_t first, leaf_tile *tile);
/* The same, and queues its counts. */
status leaf_tile_count(task *t, const kernel_call *call, const leaf_scan *scan,
                       const leaf_wish *wishes, size_t first, leaf_tile *tile);

status queue_leaf_chunk_counts(task *t, stream *s, const leaf_tile &tile);
status queue_leaf_batch_counts(task *t, stream *s, const leaf_tile &tile);
status queue_leaf_tail_counts(task *t, stream *s, const leaf_tile &tile);
status queue_leaf_sums(task *t, stream *s, const leaf_tile &tile);

/* gpu_leaf_scores(), but with its output left on the device. */
status queue_leaf_scores(task *t, const kernel_call *call, float *scores);
