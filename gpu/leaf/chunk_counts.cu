/* Counts matches in sealed chunks. A block takes one chunk. In a batch its warps are different
 * queries, which walk the trees together and so share planes in the first cache. With few queries
 * they split one query's trees instead, so that a single query fills the device. */
#include "gpu/leaf/counts.cuh"

constexpr unsigned WARPS = 16;
constexpr unsigned GROUP_TREES = 8;
constexpr unsigned GROUP_BITS = 3;
constexpr unsigned BATCH_FROM_QUERIES = 8;
/* Loaded with no branch between them, so that a whole group's loads are in flight at once. */
constexpr unsigned EAGER_PLANES = 3;

struct chunk_job {
    leaf_tile tile;
    unsigned blocks_a_chunk;
    bool split_trees;
};

/* Adds a and b to a running bit, and returns the carry. */
__device__ static inline uint64_t carry_save(uint64_t &sum, uint64_t a, uint64_t b) {
    uint64_t odd = a ^ b;
    uint64_t carry = (a & b) | (odd & sum);
    sum ^= odd;
    return carry;
}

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
#pragma unroll
        for (unsigned eager = 0; eager < EAGER_PLANES; eager++) {
            rows[i] &= rest[i] ? word_of(words, first_plane[i] + __ffs(rest[i]) - 1) : UINT64_MAX;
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

template <unsigned BITS>
__device__ static inline void add_group(uint64_t (&sums)[BITS],
                                        const uint64_t (&rows)[GROUP_TREES]) {
    uint64_t twos[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        twos[i] = carry_save(sums[0], rows[2 * i], rows[2 * i + 1]);
    }
    uint64_t low_fours = carry_save(sums[1], twos[0], twos[1]);
    uint64_t high_fours = carry_save(sums[1], twos[2], twos[3]);
    uint64_t carry = carry_save(sums[2], low_fours, high_fours);
#pragma unroll
    for (unsigned bit = GROUP_BITS; bit < BITS; bit++) {
        carry = carry_save(sums[bit], carry, 0);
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
__global__ static void __launch_bounds__(WARPS *WARP) count_chunk(chunk_job job) {
    const leaf_tile &tile = job.tile;
    unsigned warp = threadIdx.x / WARP;
    unsigned chunk = blockIdx.x / job.blocks_a_chunk;
    unsigned query = blockIdx.x % job.blocks_a_chunk;
    query = job.split_trees ? query : query * WARPS + warp;
    if (query >= tile.queries) {
        return;
    }
    const uint32_t *patterns =
        tile.patterns + query * tile.dictionary_count + tile.first_dictionaries[chunk];
    const void *planes = tile.blocks[chunk];
    uint64_t sums[BITS] = {};
    size_t step = job.split_trees ? WARPS * GROUP_TREES : GROUP_TREES;
    for (size_t first = job.split_trees ? warp * GROUP_TREES : 0; first < tile.trees;
         first += step) {
        uint64_t rows[GROUP_TREES];
        match_group(planes, patterns, first, tile.trees, rows);
        add_group(sums, rows);
    }
    if (job.split_trees) {
        add_across_warps(sums);
    }
    if (!job.split_trees || warp == WARPS - 1) {
        leaf_plane *counts = counts_of(tile, query, chunk);
#pragma unroll
        for (unsigned bit = 0; bit < BITS; bit++) {
            if (bit < tile.bits) {
                counts[bit].words[threadIdx.x % WARP] = sums[bit];
            }
        }
    }
}

status queue_leaf_chunk_counts(task *t, stream *s, const leaf_tile &tile) {
    bool split = tile.queries < BATCH_FROM_QUERIES;
    chunk_job job = {tile, split ? tile.queries : (unsigned)divide_up(tile.queries, WARPS), split};
    auto function = tile.bits <= 12 ? count_chunk<12> : count_chunk<LEAF_MOST_COUNT_BITS>;
    return launch(t, s, function, tile.sealed_chunks * job.blocks_a_chunk, WARPS * WARP, job);
}
