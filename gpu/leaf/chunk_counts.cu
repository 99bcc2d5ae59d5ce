/* Counts matches in sealed chunks for a few queries, reading only the planes that they name. A
 * block takes one chunk and one query, and its warps split the trees. */
#include "gpu/leaf/adders.cuh"

constexpr unsigned WARPS = 16;
/* Loaded with no branch between them, so that a whole group's loads are in flight at once. A
 * shorter pattern reads its last plane again, and an empty one the chunk's first bytes. */
constexpr unsigned EAGER_PLANES = 3;

__device__ static inline uint64_t word_of(const uint64_t *words, uint32_t plane) {
    return __ldg(words + (size_t)plane * LEAF_PLANE_WORDS);
}

__device__ static inline void match_group(const void *chunk, const uint32_t *patterns, size_t first,
                                          size_t trees, uint64_t (&rows)[GROUP_TREES]) {
    const uint64_t *words = static_cast<const uint64_t *>(chunk) + threadIdx.x % WARP;
    uint32_t first_plane[GROUP_TREES], rest[GROUP_TREES];
#pragma unroll
    for (unsigned i = 0; i < GROUP_TREES; i++) {
        bool present = first + i < trees;
        const leaf_column *column =
            static_cast<const leaf_column *>(chunk) + (present ? first + i : 0);
        uint32_t pattern = __ldg(patterns + __ldg(&column->dictionary));
        first_plane[i] = __ldg(&column->first_plane);
        rest[i] = present && pattern >> __ldg(&column->plane_count) == 0 ? pattern : 0;
        rows[i] = rest[i] ? UINT64_MAX : 0;
        uint32_t plane = 0;
#pragma unroll
        for (unsigned eager = 0; eager < EAGER_PLANES; eager++) {
            plane = rest[i] ? first_plane[i] + __ffs(rest[i]) - 1 : plane;
            rows[i] &= word_of(words, plane);
            rest[i] &= rest[i] - 1;
        }
    }
#pragma unroll
    for (unsigned i = 0; i < GROUP_TREES; i++) {
        for (; rest[i] != 0; rest[i] &= rest[i] - 1) {
            rows[i] &= word_of(words, first_plane[i] + __ffs(rest[i]) - 1);
        }
    }
}

/* Each warp in turn adds the running total to its own; the last ends with the whole. */
template <unsigned BITS> __device__ static inline void add_across_warps(uint64_t (&sums)[BITS]) {
    __shared__ uint64_t total[BITS][WARP];
    for (unsigned turn = 0; turn < WARPS; turn++) {
        if (turn == threadIdx.x / WARP) {
            uint64_t carry = 0;
#pragma unroll
            for (unsigned bit = 0; bit < BITS; bit++) {
                carry = carry_save(sums[bit], carry, turn > 0 ? total[bit][threadIdx.x % WARP] : 0);
                total[bit][threadIdx.x % WARP] = sums[bit];
            }
        }
        __syncthreads();
    }
}

template <unsigned BITS>
__global__ static void __launch_bounds__(WARPS *WARP) count_chunk(leaf_tile tile) {
    unsigned warp = threadIdx.x / WARP, word = threadIdx.x % WARP;
    unsigned chunk = blockIdx.x / tile.queries, query = blockIdx.x % tile.queries;
    if (!__any_sync(WHOLE_WARP, passing_rows(tile, query, chunk, word) != 0)) {
        return;
    }
    const uint32_t *patterns = patterns_of(tile, query, chunk);
    uint64_t sums[BITS] = {};
    for (size_t first = warp * GROUP_TREES; first < tile.trees; first += WARPS * GROUP_TREES) {
        uint64_t rows[GROUP_TREES];
        match_group(tile.blocks[chunk], patterns, first, tile.trees, rows);
        add_group(sums, [&](unsigned tree) { return rows[tree]; });
    }
    add_across_warps(sums);
    leaf_plane *counts = counts_of(tile, query, chunk);
#pragma unroll
    for (unsigned bit = 0; bit < BITS; bit++) {
        if (warp == WARPS - 1 && bit < tile.bits) {
            counts[bit].words[word] = sums[bit];
        }
    }
}

status queue_leaf_chunk_counts(task *t, stream *s, const leaf_tile &tile) {
    auto function = tile.bits <= 12 ? count_chunk<12> : count_chunk<LEAF_MOST_COUNT_BITS>;
    return launch(t, s, function, tile.sealed_chunks * tile.queries, WARPS * WARP, tile);
}
