/* Bit-sliced leaf counts on the device: plane b of a chunk has bit b of each row's count. A warp
 * spans a plane, a word to a thread. */
#pragma once

#include "gpu/stream.cuh"

static_assert(LEAF_PLANE_WORDS == WARP, "a thread holds one word of a plane");

/* A tile of a call's queries. Every pointer is on the device. */
struct leaf_tile {
    const void *const *blocks;
    uint32_t *leaves, *patterns, *first_dictionaries;
    leaf_plane *counts; /* queries x chunks x stride */
    size_t trees, dictionary_count, rows;
    unsigned sealed_chunks, chunks; /* the second includes the tail */
    unsigned bits, stride;
    unsigned queries, most_queries;
};

__device__ inline leaf_plane *counts_of(const leaf_tile &tile, unsigned query, unsigned chunk) {
    return tile.counts + ((size_t)query * tile.chunks + chunk) * tile.stride;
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
/* Queues the counts of the tile that begins at query `first`. */
status leaf_tile_count(task *t, stream *s, const leaf_scan *scan, size_t first, leaf_tile *tile);

status queue_leaf_chunk_counts(task *t, stream *s, const leaf_tile &tile);
status queue_leaf_tail_counts(task *t, stream *s, const leaf_tile &tile);

/* gpu_leaf_scores(), but with its output left on the device. */
status queue_leaf_scores(task *t, const kernel_call *call, float *scores);
